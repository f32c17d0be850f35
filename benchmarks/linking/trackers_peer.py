"""An online tracker of the package `trackers` on some videos' boxes: `python trackers_peer.py NAME IN.npz OUT.npz`.

It runs in an environment of its own (`pip install trackers==2.6.1`), and so imports nothing of ours. Only the tracker's
own steps are timed.
"""

import sys
import time

import numpy as np
import supervision
import trackers

given, results = np.load(sys.argv[2]), {"seconds": 0.0}
for video, fps in enumerate(given["fps"].tolist()):
    table, tracker = given[f"arr_{video}"], getattr(trackers, sys.argv[1])(frame_rate=fps)  # frame, score, box
    found = [np.empty((0, 6))]
    for frame in range(int(table[-1, 0]) + 1):
        own = table[slice(*np.searchsorted(table[:, 0], (frame, frame + 1)))]
        boxes = supervision.Detections(own[:, 2:], confidence=own[:, 1], class_id=np.zeros(len(own), int))
        start = time.perf_counter()
        boxes = tracker.update(boxes)
        results["seconds"] += time.perf_counter() - start
        if len(boxes):
            found.append(
                np.column_stack([np.full(len(boxes), frame), boxes.tracker_id, boxes.xyxy])[boxes.tracker_id >= 0]
            )
    results[f"arr_{video}"] = np.vstack(found)
np.savez(sys.argv[3], **results)
