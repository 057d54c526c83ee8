# SPDX-License-Identifier: GPL-2.0-or-later
"""The stored formats of a run: result.json in model.py, and timeline.json in timeline.py."""

from nqlab.result.model import (
    CPU_USES,
    LAYER_NAMES,
    RESULT_FILE,
    STAGES,
    TENANT_OPERATIONS,
    Breakdown,
    BuildIdentity,
    DriveResult,
    FtlResult,
    Latency,
    MemoryResult,
    OperationResult,
    QueueResult,
    Result,
    TenantResult,
    load_result,
    read_model,
)

__all__ = [
    "CPU_USES",
    "LAYER_NAMES",
    "RESULT_FILE",
    "STAGES",
    "TENANT_OPERATIONS",
    "Breakdown",
    "BuildIdentity",
    "DriveResult",
    "FtlResult",
    "Latency",
    "MemoryResult",
    "OperationResult",
    "QueueResult",
    "Result",
    "TenantResult",
    "load_result",
    "read_model",
]
