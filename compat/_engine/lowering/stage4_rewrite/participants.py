"""The rows that one collective spans, over one name or several, and where each of them lives."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..stage1_plan.layouts import Layout, mesh_axes
from .context import LoweringContext
from .stacking import stack, unstack


class Participants:
    """Rows are numbered with the first name most significant, and so are devices and slots."""

    def __init__(self, context: LoweringContext, names: Sequence[Hashable]) -> None:
        self.context = context
        self.layouts = [context.plan.layouts.get(name) or _foreign(name) for name in names]
        self.mesh_axes = mesh_axes(self.layouts)
        self.blocks = context.blocks(self.layouts)
        self.size = math.prod(layout.size for layout in self.layouts)
        self.devices = math.prod(layout.devices for layout in self.layouts)
        self.slots = math.prod(layout.rows for layout in self.layouts)

    @property
    def is_exact(self) -> bool:
        """Whether rows are devices, so that the device's own collective does it all."""
        return bool(self.mesh_axes) and self.slots == 1 and self.devices == self.size

    @cached_property
    def row_at(self) -> np.ndarray:
        """The row at each device and slot. A padding slot repeats the last real row."""
        table: np.ndarray = np.zeros((1, 1), np.int32)
        for layout in self.layouts:
            rows = np.minimum(np.arange(layout.devices * layout.rows), layout.size - 1)
            table = table[:, None, :, None] * layout.size + rows.reshape(-1, 1, layout.rows)
            table = table.reshape(len(table) * layout.devices, -1)
        return table

    @cached_property
    def home(self) -> np.ndarray:
        """For each row, `device * slots + slot`."""
        return np.unique(self.row_at, return_index=True)[1]

    @property
    def device(self) -> Any:
        return self.context.along(self.mesh_axes)

    @property
    def index(self) -> Any:
        first, *others = self.layouts
        index = self.context.index(first)
        for layout in others:
            index = index * layout.size + self.context.index(layout)
        return index

    def mine(self, table: np.ndarray) -> Any:
        """This device's entry of a table."""
        return jnp.asarray(table, jnp.int32)[self.device]

    def stack(self, x: Any) -> Any:
        """This device's values, by slot."""
        return stack(x, self.blocks)

    def unstack(self, by_slot: Any) -> Any:
        return unstack(by_slot, self.blocks)

    def to_slots(self, by_row: Any) -> Any:
        """Reorder a leading dimension from rows to devices and slots."""
        return _take(by_row, self.row_at.ravel())

    def to_rows(self, by_slot: Any) -> Any:
        return _take(by_slot, self.home)

    def gather(self, x: Any) -> Any:
        """Every row's value, on every device."""
        stacked = self.stack(x)
        if self.mesh_axes:
            stacked = lax.all_gather(stacked, self.mesh_axes, tiled=True)
        return self.to_rows(stacked)


def pick(array: Any, index: Any) -> Any:
    return jnp.asarray(array).at[index].get(mode="promise_in_bounds")


def _take(array: Any, indices: np.ndarray) -> Any:
    if np.array_equal(indices, np.arange(len(indices))):
        return array[: len(indices)]
    return pick(array, indices)


def _foreign(name: Hashable) -> Layout:
    """A name bound outside this map acts like a mesh axis: plain collectives work on it."""
    size = lax.psum(1, name)
    return Layout(name, size, (name,), size)
