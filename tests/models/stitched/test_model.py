import itertools

import cv2
import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.cli import main
from pgmtrack_models.stitched import model as stitched
from pgmtrack_models.stitched.features.pose_candidates import PoseCandidates, as_states


def test_the_chain_is_equation_4_7_with_a_state_for_nobody():
    rng, weights = np.random.default_rng(0), {"score": 2.0, "jump": 0.3, "nobody": 0.5, "change": 0.4, "evident": 3}
    joints, scores, sizes = rng.normal(size=(3, 4, 2, 2)), rng.normal(size=(3, 4)), rng.uniform(1, 2, (3, 4))
    joints[:, 3], sizes[:, 3] = np.nan, np.nan
    candidates = pg.States(score=scores, joints=joints, size=sizes, hidden=np.isnan(sizes), spare=sizes < 0)
    graph = pg.bind(stitched.chain(pg.Input("poses"), ["a", "b"]), weights, poses=candidates)
    for track in itertools.product(range(4), repeat=3):
        expected = sum(0.5 - 3 * scores[t, k] if k == 3 else 2 * scores[t, k] for t, k in enumerate(track))
        for t, (k, n) in enumerate(itertools.pairwise(track)):
            jump = np.square(joints[t, k] - joints[t + 1, n]).sum() / (sizes[t, k] * sizes[t + 1, n])
            expected -= 0.4 * (k != n) if 3 in (k, n) else 0.3 * jump
        assert pg.score(graph, track) == pytest.approx(expected)


def test_a_clear_person_is_kept_though_the_poses_jump_by_half_their_size():
    frames = [PoseCandidates(np.float32([0.5]), np.float32([[[0, 0], [30, 90]]]) + 35 * (t % 2)) for t in range(6)]
    chain = stitched.chain(pg.Input("poses"), ["a", "b"])
    graph = pg.bind(chain, pg.load_model("stitched").weights, poses=as_states(frames))
    assert not pg.solve(graph)["pose"].hidden.any()


def test_track_without_labels_finds_the_person_and_leaves_empty_frames_empty(tmp_path):
    clip = pg.synthetic_clip(frames=7)
    pictures = clip.pictures.copy()
    pictures[4:] = pictures[0, :30].repeat(8, axis=0)  # the wall above the figure
    pg.write_video(tmp_path / "clip.mp4", pictures, 25)
    options = "--model", "stitched", "--option", "detector=parts"  # one of motion sees where a person just was
    with pytest.raises(SystemExit, match="0"):
        main(["track", str(tmp_path / "clip.mp4"), *options, "-o", str(tmp_path / "out.csv")])
    found = pg.read_keypoints(tmp_path / "out.csv")
    assert found.seen[[0, 1, 2, 3, 5, 6], 0].sum(axis=1).tolist() == [14, 14, 14, 14, 0, 0]  # 4 is the cut
    shown = [0, 1, 2, 3]
    assert pg.evaluate(clip.truth.select(shown), found.select(shown), limbs=True).pck(0.2) > 70


@pytest.mark.parametrize("shape", [(1, 8, 8, 3), (2, 90, 120, 3)])
@pytest.mark.parametrize("model", ["paths", "stretchable", "stitched"])
def test_a_video_of_nobody_is_empty(shape, model):
    assert not pg.track(np.full(shape, 128, np.uint8), model=model).seen.any()


@pytest.mark.parametrize("model", ["paths", "stitched"])
def test_a_pan_over_a_place_without_people_is_empty(data, model):
    for path in sorted((data / "negatives").glob("*.jpg"))[3:60:10]:
        picture = cv2.resize(cv2.imread(str(path))[..., ::-1], (360, 270), interpolation=cv2.INTER_AREA)
        pan = np.stack([picture[at : at + 240, 2 * at : 2 * at + 320] for at in range(5)])
        assert not pg.track(pan, model=model).seen.any(), path.name


@pytest.mark.parametrize("options", [{"poses": 0}, {"poses": 10**6}])
def test_options_out_of_range_are_refused_before_any_work(options):
    with pytest.raises(pg.InputError, match="1 to 1000 poses"):
        pg.load_model("stitched").model(None, **options)


def test_a_baseline_decoder_finds_the_person_too():
    clip = pg.synthetic_clip(frames=2)
    found = pg.track(clip.pictures, model="stitched", decoder="sampling", poses=20, detector="parts")
    assert pg.evaluate(clip.truth, found, limbs=True).pck(0.2) > 60
