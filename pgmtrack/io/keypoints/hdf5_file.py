"""What the HDF5 formats share. A few bytes of HDF5 can declare an array of any size, or one in another file."""

import io
import secrets
from typing import Any

import h5py
import numpy as np

from pgmtrack.data.keypoints import check_size
from pgmtrack.errors import InputError

POINT_BYTES = 24  # x, y and likelihood


def loaded(dataset: h5py.Dataset) -> np.ndarray:
    """The whole array, if it lies in this file and is within the limit on points."""
    if dataset.external or dataset.is_virtual:
        raise InputError(f"Its array {dataset.name} is kept in other files. Save it again as one file.")
    check_size(dataset.nbytes // POINT_BYTES)
    settings, kind = dataset.id.get_create_plist(), dataset.dtype
    filters = [settings.get_filter(place)[0] for place in range(settings.get_nfilters())]
    booleans = any(part.base == np.uint8 for part in (kind, *(kind[name] for name in kind.names or ())))
    return _by_pytables(dataset) if booleans or not all(map(h5py.h5z.filter_avail, filters)) else dataset[()]


def in_memory() -> tuple[str, dict[str, Any]]:
    """A name and the options with which PyTables keeps a file off the disk."""
    return f"{secrets.token_hex(8)}.h5", {"driver": "H5FD_CORE", "driver_core_backing_store": 0}


def _by_pytables(dataset: h5py.Dataset) -> np.ndarray:
    """h5py lacks PyTables' booleans and Blosc. PyTables unpickles attributes, so it is given a copy without any."""
    import tables

    buffer, (name, options) = io.BytesIO(), in_memory()
    with h5py.File(buffer, "w") as bare:
        bare.copy(dataset, "array", without_attrs=True)
    with tables.open_file(name, driver_core_image=buffer.getvalue(), **options) as file:
        return np.asarray(file.root.array.read())
