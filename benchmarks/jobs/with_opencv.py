"""OpenCV's transparent API, on a full-HD picture. Its own code for processors gives the expected results."""

import os

os.environ.update(OPENCV_OPENCL_DEVICE=":CPU:", OPENCV_OPENCL_CACHE_ENABLE="0", OPENCV_OPENCL_RAISE_ERROR="1")
os.environ["OPENCV_OPENCL_FORCE"] = "1"

import cv2
import numpy as np
from timing import job, rng, run_all

assert cv2.ocl.useOpenCL()
COLOUR = cv2.resize(rng.integers(0, 256, (135, 240, 3), np.uint8), (1920, 1080), interpolation=cv2.INTER_CUBIC)
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_BGR2GRAY)
FLOATS = GREY.astype(np.float32)
TURN = cv2.getRotationMatrix2D((960, 540), 17, 1.1)
BOX = np.ones((5, 5), np.uint8)

OPERATIONS = {
    "to_grey": (COLOUR, lambda a: cv2.cvtColor(a, cv2.COLOR_BGR2GRAY)),
    "to_hsv": (COLOUR, lambda a: cv2.cvtColor(a, cv2.COLOR_BGR2HSV)),
    "to_lab": (COLOUR, lambda a: cv2.cvtColor(a, cv2.COLOR_BGR2Lab)),
    "gaussian": (COLOUR, lambda a: cv2.GaussianBlur(a, (7, 7), 1.5)),
    "box": (GREY, lambda a: cv2.blur(a, (5, 5))),
    "filter": (FLOATS, lambda a: cv2.filter2D(a, -1, BOX / 25)),
    "sobel": (GREY, lambda a: cv2.Sobel(a, cv2.CV_16S, 1, 0)),
    "laplacian": (GREY, lambda a: cv2.Laplacian(a, cv2.CV_16S, ksize=5)),
    "median": (GREY, lambda a: cv2.medianBlur(a, 5)),
    "bilateral": (GREY, lambda a: cv2.bilateralFilter(a, 5, 40, 3)),
    "dilate": (GREY, lambda a: cv2.dilate(a, BOX)),
    "resize": (COLOUR, lambda a: cv2.resize(a, (1280, 720))),
    "shrink": (COLOUR, lambda a: cv2.resize(a, (700, 400), interpolation=cv2.INTER_AREA)),
    "warp": (COLOUR, lambda a: cv2.warpAffine(a, TURN, (1920, 1080))),
    "pyramid": (COLOUR, lambda a: cv2.pyrUp(cv2.pyrDown(a))),
    "canny": (GREY, lambda a: cv2.Canny(a, 50, 150)),
    "corners": (GREY, lambda a: cv2.cornerHarris(a, 3, 3, 0.04)),
    "equalise": (GREY, lambda a: cv2.equalizeHist(a)),
    "clahe": (GREY, lambda a: cv2.createCLAHE().apply(a)),
    "integral": (GREY, lambda a: cv2.integral(a)),
    "threshold": (GREY, lambda a: cv2.threshold(a, 100, 255, cv2.THRESH_BINARY)[1]),
    "weighted": (COLOUR, lambda a: cv2.addWeighted(a, 0.3, a, 0.6, 5)),
    "transpose": (GREY, lambda a: cv2.transpose(a)),
    "flip": (COLOUR, lambda a: cv2.flip(a, 1)),
    "extremes": (FLOATS, lambda a: cv2.minMaxLoc(a)[:2]),
    "row_sums": (FLOATS, lambda a: cv2.reduce(a, 1, cv2.REDUCE_SUM)),
    "fourier": (FLOATS, lambda a: cv2.dft(a, flags=cv2.DFT_COMPLEX_OUTPUT)),
    "denoise": (GREY[:256, :256].copy(), lambda a: cv2.fastNlMeansDenoising(a)),
    "flow": (
        GREY[:540, :960].copy(),
        lambda a: cv2.calcOpticalFlowFarneback(a, cv2.flip(a, 1), None, 0.5, 3, 15, 3, 5, 1.2, 0),
    ),
}


def agree(actual, expected):
    """The two implementations round differently, and may differ at edges."""
    actual, expected = (np.float64(each.get() if isinstance(each, cv2.UMat) else each) for each in (actual, expected))
    return np.abs(actual - expected).mean() <= 0.05 * np.abs(expected).mean()


def add(name, picture, operation):
    def prepare():
        shared = cv2.UMat(picture)

        def work():
            result = operation(shared)
            cv2.ocl.finish()
            return result

        return work, lambda result: agree(result, operation(picture))

    prepare.__name__ = name
    job(prepare)


for name, (picture, operation) in OPERATIONS.items():
    add(name, picture, operation)
run_all()
