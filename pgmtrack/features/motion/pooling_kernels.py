"""Means of a picture over cells of any size and place, from its integral. The cost is linear in cells."""

import numpy as np

from pgmtrack.jit.compiling import fast_jit


@fast_jit
def cell_means(integral: np.ndarray, box: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (rows, columns, channels) with the means over the cells that tile `box`. Outside the picture is 0.

    `integral` is (height + 1, width + 1, channels). Pixels are uniform squares, so it is bilinear between its entries.
    """
    rows, columns, channels = out.shape
    height, width = integral.shape[0] - 1, integral.shape[1] - 1
    across, down = (box[2] - box[0]) / columns, (box[3] - box[1]) / rows
    corners = np.empty((2, columns + 1, channels))
    for row in range(rows + 1):
        y = min(max(box[1] + 0.5 + row * down, 0.0), height)
        top = min(int(y), height - 1)
        upper, lower, here, above = integral[top], integral[top + 1], corners[row % 2], corners[1 - row % 2]
        for column in range(columns + 1):
            x = min(max(box[0] + 0.5 + column * across, 0.0), width)
            left = min(int(x), width - 1)
            for c in range(channels):
                near = upper[left, c] + (x - left) * (upper[left + 1, c] - upper[left, c])
                far = lower[left, c] + (x - left) * (lower[left + 1, c] - lower[left, c])
                here[column, c] = (near + (y - top) * (far - near)) / (across * down)
        for column in range(columns if row else 0):
            for c in range(channels):
                out[row - 1, column, c] = (
                    here[column + 1, c] - here[column, c] - above[column + 1, c] + above[column, c]
                )
