"""What the HDF5 formats share. A few bytes of HDF5 can declare an array of any size, or one in another file."""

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
    return dataset[()]
