"""Type aliases that the schemas of several stages use."""

from typing import Literal

type Offsets = tuple[int, int]  # [start, end) in code points
type EditKind = Literal["missing", "spurious", "label", "boundary"]
