"""The progress bar."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int | None, is_wanted: bool = True) -> Any:
    is_shown = is_wanted and sys.stderr.isatty()
    return tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=not is_shown)
