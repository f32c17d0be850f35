"""Print the seconds that OpenCV 4's HOG pedestrian detector takes on each picture of a .npy file, enlarged twice.

OpenCV 5 has dropped the detector, so this runs in an environment of its own and imports nothing of ours.
"""

import sys
import time

import cv2
import numpy as np

if __name__ == "__main__":
    detector = cv2.HOGDescriptor()
    detector.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    for picture in np.load(sys.argv[1]):
        start = time.perf_counter()
        detector.detectMultiScale(cv2.resize(picture, None, fx=2, fy=2))
        print(time.perf_counter() - start)
