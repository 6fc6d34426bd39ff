"""Pictures and tables for notebooks. Each function returns an output: end a cell with the call."""

from warpwise.show import diagrams
from warpwise.show.charts import bars, images
from warpwise.show.listings import code, source
from warpwise.show.style import Html, Picture, stack
from warpwise.show.tables import table

__all__ = ["Html", "Picture", "bars", "code", "diagrams", "images", "source", "stack", "table"]
