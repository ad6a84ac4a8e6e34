"""Swirl a chequerboard. With a file's name as its argument, and Pillow installed, it saves both pictures there."""

import sys
from pathlib import Path

import numpy as np

import anyspv

y, x = np.mgrid[:256, :256]
light = 255 * ((x // 32 + y // 32) % 2)
picture = np.dstack([np.maximum(x, light), np.maximum(y, light), 160 | light, np.full_like(x, 255)]).astype(np.uint8)

swirl = anyspv.build(Path(__file__).with_suffix(".cl"))["swirl"]
out = np.empty_like(picture)
sampler = anyspv.Sampler(normalized=True, addressing="mirrored_repeat", filter="linear")
swirl(out, picture, sampler, 0.4, global_size=(256, 256))
print(f"{(out != picture).any(axis=2).mean():.0%} of the pixels changed")

if __name__ == "__main__" and sys.argv[1:]:
    from PIL import Image

    Image.fromarray(np.hstack([picture, out])).quantize().save(sys.argv[1], optimize=True)
