"""Saves one picture in many formats to FOLDER/files, and what a viewer shows to FOLDER/expected."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

folder = Path(sys.argv[1])
for part in ("files", "expected"):
    (folder / part).mkdir()

y, x = np.mgrid[:40, :56]
planes = np.dstack([4 * x, 6 * y, 250 - 2 * x - 3 * y, np.clip(7 * x - 60, 0, 255)])
rgba = Image.fromarray(planes.astype(np.uint8))
rgb = rgba.convert("RGB")


def save(name: str, image: Image.Image, **options: Any) -> None:
    image.save(folder / "files" / name, **options)
    with (folder / "files" / name).open("rb") as file:
        shown = ImageOps.exif_transpose(Image.open(file))
    if shown.mode.startswith("I"):
        shown = Image.fromarray((np.asarray(shown) / 257).round().astype(np.uint8))
    white = Image.new("RGBA", shown.size, "white")
    shown = Image.alpha_composite(white, shown.convert("RGBA"))
    shown.convert("RGB").save(folder / "expected" / f"{name}.png")


for extension, modes in {
    "jpg": "L RGB CMYK",
    "png": "1 L LA P RGB RGBA",
    "webp": "RGB RGBA",
    "tif": "1 L P RGB RGBA CMYK",
    "bmp": "1 L P RGB RGBA",
    "ppm": "L RGB",
}.items():
    for mode in modes.split():
        source = rgba if "A" in mode else rgb
        save(f"{mode}.{extension}", source.convert(mode))

for extension in ("png", "tif", "pgm"):
    save(f"16-bit.{extension}", Image.fromarray((x * 1100 + y).astype(np.uint16)))

for orientation in range(1, 9):
    exif = Image.Exif()
    exif[274] = orientation
    for name, image in {"jpg": rgb, "png": rgba, "webp": rgb, "tif": rgb, "a.tif": rgba}.items():
        save(f"turned-{orientation}.{name}", image, exif=exif)

halves = Image.fromarray(np.where(x < 28, 30, 140).astype(np.uint8))
save("keyed-gray.png", halves, transparency=30)
save("keyed-rgb.png", halves.convert("RGB"), transparency=(30, 30, 30))
save("palette-alpha.png", rgba.quantize(64))
save("bad-profile.png", rgb, icc_profile=b"not a colour profile")
save("lossless.webp", rgba, lossless=True)
save("progressive-cmyk.jpg", rgb.convert("CMYK"), progressive=True)
save("restarts.jpg", rgb, restart_marker_blocks=2)
save("two-views.mpo", rgb, save_all=True, append_images=[rgb.rotate(90)])
save("private-tag.tif", rgb, tiffinfo={65000: "scanner"})
for compression in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"):
    save(f"{compression}.tif", rgb, compression=compression)
