"""What earlier releases wrote."""

import json
from pathlib import Path
from typing import Any

from .portrait import portrait

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"


def portrait_as_json(root: Path) -> Any:
    return json.loads(json.dumps(portrait(root), default=bytes.hex))
