"""Layers painted over a background, back to front (Park 2014, equation 5.6). Linear in the pixels that they cover.

A texture is blurred beforehand to the pixels it will be painted on, and is stored finer than them. One look-up a pixel
then gives what rendering large and shrinking would.
"""

import numpy as np

from pgmtrack.jit.compiling import fast_jit

FINER = 4  # texels to a pixel
_SHORTEST = np.float32(1e-3)


@fast_jit
def paint(
    background: np.ndarray,  # (rows, columns, 3)
    textures: np.ndarray,  # (limbs, across, along, 4): colour times opacity, and opacity
    extents: np.ndarray,  # (limbs, 5): left, top, right and bottom of a texture from its limb's start, and the length
    ends: np.ndarray,  # (poses, limbs, 2, 2): where each limb starts and ends
    scales: np.ndarray,  # (poses,)
    orders: np.ndarray,  # (poses, limbs), back to front
    out: np.ndarray,  # (poses, rows, columns, 3)
) -> None:
    plain = background.reshape(-1)
    for pose in range(len(out)):
        picture = out[pose].reshape(-1)
        for at in range(len(plain)):
            picture[at] = plain[at]
        for limb in orders[pose]:
            _paint_limb(textures[limb], extents[limb], ends[pose, limb], scales[pose], out[pose])


@fast_jit
def _paint_limb(texture: np.ndarray, extent: np.ndarray, ends: np.ndarray, scale: float, picture: np.ndarray) -> None:
    """What lies between the joints is foreshortened, and what lies beyond them keeps its shape."""
    left, top, right, bottom, rest = extent[0], extent[1], extent[2], extent[3], extent[4]
    x0, y0, dx, dy = ends[0, 0], ends[0, 1], ends[1, 0] - ends[0, 0], ends[1, 1] - ends[0, 1]
    reach = np.sqrt(dx * dx + dy * dy)
    cos, sin = (dx / reach, dy / reach) if reach > _SHORTEST else (np.float32(1), np.float32(0))
    length = max(reach / scale, _SHORTEST)
    squeeze, far = rest / length - np.float32(1), right + length - rest

    middle_u, middle_v, half_u, half_v = (left + far) / 2, (top + bottom) / 2, (far - left) / 2, (bottom - top) / 2
    middle_x, middle_y = x0 + scale * (middle_u * cos - middle_v * sin), y0 + scale * (middle_u * sin + middle_v * cos)
    half_x, half_y = scale * (half_u * abs(cos) + half_v * abs(sin)), scale * (half_u * abs(sin) + half_v * abs(cos))
    rows, columns = picture.shape[:2]
    first, stop = int(min(max(middle_x - half_x + 1, 0), columns)), int(min(max(middle_x + half_x + 1, 0), columns))
    upper, lower = int(min(max(middle_y - half_y + 1, 0), rows)), int(min(max(middle_y + half_y + 1, 0), rows))

    cos, sin, finer = cos / scale, sin / scale, np.float32(FINER)
    zero, across, along = np.float32(0), np.float32(texture.shape[0] - 1), np.float32(texture.shape[1] - 1)
    for y in range(np.uint64(upper), np.uint64(lower)):
        down = np.float32(y) - y0
        for x in range(np.uint64(first), np.uint64(stop)):
            aside = np.float32(x) - x0
            u, v = aside * cos + down * sin, down * cos - aside * sin
            u += min(max(u, zero), length) * squeeze
            row = np.uint32(min(max((v - top) * finer, zero), across))  # a texture's border is clear
            column = np.uint32(min(max((u - left) * finer, zero), along))
            clear = np.float32(1) - texture[row, column, 3]
            for channel in range(3):
                picture[y, x, channel] = texture[row, column, channel] + clear * picture[y, x, channel]
