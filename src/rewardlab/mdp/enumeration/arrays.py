"""Arrays as something hashable, with the layout of their memory, so that views of them stay views."""

from typing import Any

import numpy as np

Layout = tuple[Any, ...]


def is_of_objects(array: np.ndarray) -> bool:
    """Whether it is a plain one, which no view lies in or leads from."""
    return array.dtype == object and array.base is None and array.flags.c_contiguous


def content_of(array: np.ndarray) -> Layout:
    """Of one that is no view."""
    return array.shape, array.dtype, array.strides, array.flags.writeable, array.ravel("K").tobytes()


def array_of(layout: Layout) -> np.ndarray:
    shape, dtype, strides, is_writeable, content = layout
    array = np.ndarray(shape, dtype, content, 0, strides).copy("K") if content else np.empty(shape, dtype)
    if not is_writeable:
        array.flags.writeable = False
    return array


def place_in_base(view: np.ndarray) -> Layout:
    offset = view.ctypes.data - view.base.ctypes.data if view.size else 0  # type: ignore[union-attr]
    return view.shape, view.dtype, offset, view.strides, view.flags.writeable


def view_of(base: np.ndarray, layout: Layout) -> np.ndarray:
    shape, dtype, offset, strides, is_writeable = layout
    view = np.ndarray(shape, dtype, base.ravel("K"), offset, strides)
    if not is_writeable:
        view.flags.writeable = False
    return view
