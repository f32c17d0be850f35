"""The Matplotlib window of `pgmtrack label`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pgmtrack.cli.labelling import Labelling
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.evaluation.figures import literal
from pgmtrack.evaluation.overlay import joint_colours
from pgmtrack.io.video.streams import Video

GRAB = 8  # screen pixels within which a press takes hold of a point
HELP = (
    "click: place (shift: on top of another)    drag: move    up, down: joint    left, right: frame    scroll: zoom\n"
    "i: individual    enter: accept the hollow points    delete: remove    u: undo    q: quit.    Every edit is saved."
)


class LabelWindow:
    """Labels are solid points, and predictions hollow ones. Keep a reference to it while the figure is open."""

    def __init__(self, figure: Figure, video: Video, session: Labelling, skeleton: Skeleton) -> None:
        self.figure, self.video, self.session = figure, video, session
        self._dragged: tuple[float, float] | None = None
        self._drawn_frame = session.frame
        self._ends = session.labels.indices([joint for edge in skeleton.edges for joint in edge]).reshape(-1, 2)
        colours = joint_colours(skeleton)
        self._colours = np.array([colours[joint] for joint in session.labels.joints] * len(session.placed)) / 255

        self.axes = figure.add_axes((0.01, 0.08, 0.98, 0.86))
        self.axes.set_axis_off()
        self._picture = self.axes.imshow(video[session.frame].rgb())
        self.axes.set_autoscale_on(False)
        self._limbs = LineCollection([], colors="white", linewidths=1, alpha=0.7)
        self.axes.add_collection(self._limbs)
        self._points = self.axes.scatter([], [], s=45, linewidths=1.5, zorder=3)
        self._ring = self.axes.scatter([], [], s=220, facecolors="none", edgecolors="lime", zorder=4)
        figure.text(0.5, 0.01, HELP, ha="center", va="bottom", fontsize=9)

        canvas = figure.canvas
        if canvas.manager is not None:  # its own keys would save pictures and change the axes
            canvas.mpl_disconnect(canvas.manager.key_press_handler_id)  # type: ignore[arg-type]
        canvas.mpl_connect("button_press_event", self._press)
        canvas.mpl_connect("motion_notify_event", self._move)
        canvas.mpl_connect("button_release_event", self._release)
        canvas.mpl_connect("scroll_event", self._zoom)
        canvas.mpl_connect("key_press_event", self._key)
        self._draw()

    def _inside(self, event: Any) -> bool:
        if event.inaxes is not self.axes:
            return False
        return -0.5 <= event.xdata < self.video.width - 0.5 and -0.5 <= event.ydata < self.video.height - 0.5

    def _press(self, event: Any) -> None:
        if event.button != 1 or not self._inside(event) or self.figure.canvas.widgetlock.locked():
            return
        shown = self.session.shown
        on_screen = self.axes.transData.transform(shown.reshape(-1, 2))
        distances = np.nan_to_num(np.linalg.norm(on_screen - (event.x, event.y), axis=1), nan=np.inf)
        self._dragged = event.xdata, event.ydata
        if distances.min() <= GRAB and event.key != "shift":
            self.session.individual, self.session.joint = divmod(int(distances.argmin()), shown.shape[1])
            self._dragged = tuple(shown[self.session.individual, self.session.joint])
        self._draw()

    def _move(self, event: Any) -> None:
        if self._dragged is not None and self._inside(event):
            self._dragged = event.xdata, event.ydata
            self._draw()

    def _release(self, event: Any) -> None:
        if self._dragged is None:
            return
        session = self.session
        new = np.isnan(session.shown[session.individual, session.joint, 0])
        session.place(self._dragged)
        session.turn(joints=int(new))
        self._dragged = None
        self._draw()

    def _zoom(self, event: Any) -> None:
        if event.inaxes is self.axes:
            factor = 0.8**event.step
            self.axes.set_xlim(*(event.xdata + factor * (limit - event.xdata) for limit in self.axes.get_xlim()))
            self.axes.set_ylim(*(event.ydata + factor * (limit - event.ydata) for limit in self.axes.get_ylim()))
            self.figure.canvas.draw_idle()

    def _key(self, event: Any) -> None:
        session = self.session
        actions: dict[str, Callable[[], None]] = {
            "right": partial(session.turn, frames=1),
            "left": partial(session.turn, frames=-1),
            "down": partial(session.turn, joints=1),
            "up": partial(session.turn, joints=-1),
            "i": partial(session.turn, individuals=1),
            "enter": session.accept,
            "delete": partial(session.place, (np.nan, np.nan)),
            "backspace": partial(session.place, (np.nan, np.nan)),
            "u": session.undo,
        }
        if event.key == "q":
            from matplotlib import pyplot

            pyplot.close(self.figure)
        elif event.key in actions and self._dragged is None:
            actions[event.key]()
            self._draw()

    def _draw(self) -> None:
        session, labels = self.session, self.session.labels
        if session.frame != self._drawn_frame:
            self._picture.set_data(self.video[session.frame].rgb())
            self._drawn_frame = session.frame
        shown, solid = session.shown, ~np.isnan(session.placed[..., :1]).reshape(-1, 1)
        if self._dragged is not None:
            shown[session.individual, session.joint] = self._dragged
        self._limbs.set_segments(list(shown[:, self._ends].reshape(-1, 2, 2)))
        faces, edges = np.hstack([self._colours, solid]), np.where(solid, 0, self._colours)
        self._points.set(offsets=shown.reshape(-1, 2), facecolor=faces, edgecolor=edges)
        self._ring.set_offsets(shown[session.individual, session.joint])
        owner = f" of {labels.individuals[session.individual]}" if len(labels.individuals) > 1 else ""
        progress = f"frame {session.frame} ({session.position + 1} of {len(session.queue)})"
        self.axes.set_title(literal(f"{labels.joints[session.joint]}{owner}, {progress}"))
        self.figure.canvas.draw_idle()
