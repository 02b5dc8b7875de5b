"""Read a silhouette from a picture."""

import io

import numpy as np

from seqenvs.csg.voxels import require_size
from seqenvs.errors import FileFormatError, notify
from seqenvs.files.opening import FilePath

SUFFIXES = (".png", ".bmp", ".gif", ".jpg", ".jpeg", ".webp")

_FORMATS = ["PNG", "BMP", "GIF", "JPEG", "WEBP"]


def read_picture(path: FilePath, content: bytes) -> np.ndarray:
    """Return `[row, column]`: whatever differs from most of the border, in opacity or colour."""
    colours, opaque = _decode(path, content)
    if opaque is not None and opaque.any() and not opaque.all():
        if _border(opaque).mean() <= 0.5 or np.ptp(colours[opaque], axis=0).max() < 16:
            return opaque
    else:
        opaque = np.ones(colours.shape[:2], bool)
    background = np.quantile(_border(colours)[_border(opaque)], 0.5, axis=0, method="lower")
    contrast = np.abs(colours - background).max(axis=2) * opaque
    shape = contrast > contrast.max() / 2
    inset = max(2, min(shape.shape) // 25)
    faint = (contrast > contrast.max() / 5) & ~shape
    patches = faint[inset:, inset:] & faint[:-inset, inset:] & faint[inset:, :-inset]  # No edges.
    if _border(shape).mean() > 0.15:
        doubt = "the border has two colours, and the commoner is taken for the background."
        notify(path, None, f"{doubt} If the shape is cropped tightly, add a margin.")
    elif min(shape.shape) > 2 * inset and _border(shape[inset:-inset, inset:-inset]).mean() > 0.95:
        notify(
            path, None, "the thin border is taken for the background. If it is a frame, crop it."
        )
    elif np.count_nonzero(patches) > np.count_nonzero(shape) / 20:
        notify(path, None, "faint parts are taken for the background. To keep them, darken them.")
    return shape


def _decode(path: FilePath, content: bytes) -> tuple[np.ndarray, np.ndarray | None]:
    """Return signed `[row, column, channel]` and, if there is transparency, where it is opaque."""
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as opened:
            require_size(path, opened.size)
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):
                return np.asarray(image, np.int32)[..., None], None
            pixels = np.asarray(image.convert("RGBA"))
            opaque = pixels[..., 3] >= 128 if image.has_transparency_data else None
            return pixels[..., :3].astype(np.int16), opaque
    except FileFormatError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = (
            "it is too large" if "exceeds limit" in str(error) else "it is damaged, or no picture"
        )
        raise FileFormatError(path, None, f"{cause}. Save the silhouette as a small PNG.") from None


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
