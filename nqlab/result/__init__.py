# SPDX-License-Identifier: GPL-2.0-or-later
"""The stored formats of a run: result.json in model.py, and timeline.json in timeline.py."""

from nqlab.result.model import (
    LAYER_NAMES,
    RESULT_FILE,
    STAGES,
    TENANT_OPERATIONS,
    Breakdown,
    BuildIdentity,
    DriveResult,
    Latency,
    OperationResult,
    QueueResult,
    Result,
    TenantResult,
    load_result,
    read_model,
)

__all__ = [
    "LAYER_NAMES",
    "RESULT_FILE",
    "STAGES",
    "TENANT_OPERATIONS",
    "Breakdown",
    "BuildIdentity",
    "DriveResult",
    "Latency",
    "OperationResult",
    "QueueResult",
    "Result",
    "TenantResult",
    "load_result",
    "read_model",
]
