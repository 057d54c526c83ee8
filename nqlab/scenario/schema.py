# SPDX-License-Identifier: GPL-2.0-or-later
"""The JSON Schema of a scenario file, for editors and other tools."""

import json

from pydantic.json_schema import GenerateJsonSchema

from nqlab.scenario.model import Scenario


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def json_schema() -> str:
    schema = Scenario.model_json_schema(schema_generator=_WithoutTitles)
    # The profile supplies [device] and its required keys, so a scenario file may omit them.
    del schema["required"], schema["$defs"]["Device"]["required"]
    document = {"$schema": GenerateJsonSchema.schema_dialect, **schema}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
