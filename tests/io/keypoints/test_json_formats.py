import json
from dataclasses import replace

import numpy as np
import pytest

import pgmtrack as pg
from pgmtrack.io.keypoints.joint_names import OPENPOSE


def save(path, document):
    path.write_text(json.dumps(document))
    return path


def test_openpose_files_go_by_number_and_a_missing_one_is_an_empty_frame(tmp_path):
    for frame in (8, 9, 11):
        people = [{"person_id": [-1], "pose_keypoints_2d": [frame, 1, 0.5, 0, 0, 0]}]
        save(tmp_path / f"cam2_{frame}_keypoints.json", {"people": people})
    keypoints = pg.read_keypoints(tmp_path)
    assert keypoints.frames.tolist() == [8, 9, 10, 11]
    np.testing.assert_array_equal(keypoints.xy[:, 0, 0, 0], [8, 9, np.nan, 11])
    assert not keypoints.seen[..., 1].any()


def test_two_cameras_in_one_openpose_folder_are_refused(tmp_path):
    for camera in "ab":
        save(tmp_path / f"{camera}_0_keypoints.json", {"people": []})
    with pytest.raises(pg.InputError, match="both frame 0"):
        pg.read_keypoints(tmp_path)


@pytest.mark.parametrize("layout", OPENPOSE[:2])
def test_the_two_openpose_layouts_of_25_joints_are_told_apart(tmp_path, layout):
    truth = pg.synthetic_clip(frames=1).truth
    points = dict(zip(truth.joints, truth.xy[0, 0].tolist(), strict=True))
    flat = [value for joint in layout for value in ([*points[joint], 0.9] if joint in points else [0, 0, 0])]
    keypoints = pg.read_keypoints(save(tmp_path / "0.json", {"people": [{"pose_keypoints_2d": flat}]}))
    assert keypoints.select(joints=["left_wrist"]).xy.ravel().tolist() == points["left_wrist"]


@pytest.mark.parametrize(("idx", "individuals"), [([0.0], ("individual_0",)), (7, ("7",))])
def test_alphapose_frames_come_from_picture_names(tmp_path, idx, individuals):
    records = [{"image_id": f"{frame}.jpg", "keypoints": [frame, 1, 0.5] * 17, "idx": idx} for frame in (10, 2)]
    keypoints = pg.read_keypoints(save(tmp_path / "results.json", records))
    assert (keypoints.frames.tolist(), keypoints.individuals) == ([2, 10], individuals)
    assert keypoints.joints[9] == "left_wrist"


def test_mmpose_frames_count_from_zero_and_points_may_have_z(tmp_path):
    meta = {"keypoint_id2name": {"0": "a", "1": "b"}, "skeleton_links": [[0, 1]]}
    pose = {"keypoints": [[1, 2, 9], [3, 4, 9]], "keypoint_scores": [0.5, 3.0]}
    path = save(tmp_path / "r.json", {"meta_info": meta, "instance_info": [{"frame_id": 1, "instances": [pose]}]})
    keypoints = pg.read_keypoints(path)
    assert (keypoints.frames.tolist(), keypoints.points.ravel().tolist()) == ([0], [1, 2, 9, 3, 4, 9])
    assert keypoints.skeleton.edges == (("a", "b"),)


def test_coco_keeps_its_other_contents_and_each_untracked_pose_its_own_record(tmp_path):
    document = {
        "info": {"year": 2020},
        "images": [{"id": 5, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "keypoints": ["a", "b"], "skeleton": [[1, 2]]}],
        "annotations": [
            {"id": 1, "image_id": 5, "category_id": 1, "keypoints": [1, 2, 2, 9, 9, 0], "area": 3},
            {"id": 2, "image_id": 5, "category_id": 1, "keypoints": [50, 60, 1, 70, 80, 2], "area": 4},
        ],
    }
    keypoints = pg.read_keypoints(save(tmp_path / "in.json", document))
    assert keypoints.seen[0].tolist() == [[True, False], [True, True]]
    linked = keypoints.reordered(np.array([[1, 0]]))
    pg.write_keypoints(tmp_path / "out.json", replace(linked, xy=linked.xy + 1))
    document["annotations"][0]["keypoints"] = [2, 3, 2, 0, 0, 0]
    document["annotations"][1]["keypoints"] = [51, 61, 1, 71, 81, 2]
    assert json.loads((tmp_path / "out.json").read_text()) == document


def test_a_coco_frame_id_outranks_the_image_id(tmp_path):
    document = {"images": [{"id": 1, "frame_id": 0}], "annotations": [{"image_id": 1, "keypoints": [1, 2, 2]}]}
    assert pg.read_keypoints(save(tmp_path / "in.json", document)).frames.tolist() == [0]


@pytest.mark.parametrize("content", ['[{"image_id": 1, "keypoints": [1, 2', '[{"image_id": 1, "keypoints": [1, 2]}]'])
def test_damaged_json_gets_a_message_with_its_name(tmp_path, content):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(pg.InputError, match=r"bad\.json"):
        pg.read_keypoints(tmp_path / "bad.json")


def labelled(tmp_path, names, **more):
    images = [{"id": number, "file_name": name, **more} for number, name in enumerate(names, 1)]
    poses = [{"image_id": image["id"], "keypoints": [image["id"], 2, 2]} for image in images]
    return pg.read_keypoints(save(tmp_path / "in.json", {"images": images, "annotations": poses}))


@pytest.mark.parametrize("names", [["img0040.png", "img0007.png"], ["f_40_jpg.rf.3fa9c1.jpg", "f_7_jpg.rf.77b2e5.jpg"]])
def test_coco_labels_are_numbered_by_their_pictures_and_not_their_ids(tmp_path, names):
    labels = labelled(tmp_path, names)
    assert (labels.frames.tolist(), labels.xy[:, 0, 0, 0].tolist()) == ([7, 40], [2, 1])


def test_posetrack_frames_count_from_the_start_of_the_video(tmp_path):
    assert labelled(tmp_path, ["v/000003.jpg"], frame_id=10128340003, vid_id="012834").frames.tolist() == [3]


@pytest.mark.parametrize("names", [["start.png", "end.png"], ["a_cam1.png", "b_cam1.png"]])
def test_pictures_that_name_no_frame_are_refused_as_pins(tmp_path, names):
    with pytest.raises(pg.InputError, match="which frame each picture is"):
        pg.refine(pg.Keypoints.single(["0"], np.ones((5, 1, 2))), pins=labelled(tmp_path, names))


def test_a_reassigned_coco_pose_keeps_its_box(tmp_path):
    poses = [{"image_id": 0, "keypoints": [x, 2, 0.5], "bbox": [x] * 4, "track_id": x} for x in (5, 8)]
    keypoints = pg.read_keypoints(save(tmp_path / "in.json", poses))
    pg.write_keypoints(tmp_path / "out.json", keypoints.reordered(np.array([[1, 0]])))
    assert json.loads((tmp_path / "out.json").read_text()) == [poses[0] | {"track_id": 8}, poses[1] | {"track_id": 5}]


def test_json_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(pg.InputError, match="at most"):
        pg.read_keypoints(tmp_path / "big.json")


@pytest.mark.parametrize(("count", "place", "name"), [(26, 25, "right_heel"), (26, 19, "hip"), (17, 1, "left_eye")])
def test_other_estimators_layouts_are_named_in_openpose_files(tmp_path, count, place, name):
    path = save(tmp_path / "0.json", {"people": [None, {"pose_keypoints_2d": [1, 2, 0.5] * count}]})
    assert pg.read_keypoints(path).joints[place] == name


def test_a_null_is_an_absent_person_who_keeps_their_place(tmp_path):
    person = {"pose_keypoints_2d": [1, 2, 0.5], "face_keypoints_2d": None, "person_id": None}
    for frame, people in enumerate([None, [person, person, None], [None, person], [person, {}]]):
        save(tmp_path / f"{frame}.json", {"people": people})
    assert pg.read_keypoints(tmp_path).seen[..., 0].tolist() == [[0, 0], [1, 1], [0, 1], [1, 0]]


@pytest.mark.parametrize("edges", [[[1, 2], [2, 7]], [[0, 1], [1, 2]], [[-1, 1]], [[1, 1]]])
def test_a_coco_skeleton_that_does_not_fit_is_left_out(tmp_path, edges):
    categories = [{"id": 1, "keypoints": ["a", "b"], "skeleton": edges}]
    document = {"categories": categories, "annotations": [{"image_id": 0, "keypoints": [1, 2, 2, 3, 4, 2]}]}
    with pytest.warns(UserWarning, match="does not fit"):
        keypoints = pg.read_keypoints(save(tmp_path / "in.json", document))
    assert (keypoints.skeleton, keypoints.xy.ravel().tolist()) == (None, [1, 2, 3, 4])


def test_cvat_tracks_are_read_and_rewritten_among_the_attributes(tmp_path):
    poses = [{"image_id": 0, "keypoints": [x, 2, 2], "attributes": {"track_id": x, "occluded": False}} for x in (8, 0)]
    keypoints = pg.read_keypoints(save(tmp_path / "in.json", {"annotations": poses}))
    assert (keypoints.individuals, keypoints.xy[0, :, 0, 0].tolist()) == (("8", "0"), [8, 0])
    pg.write_keypoints(tmp_path / "out.json", keypoints.reordered(np.array([[1, 0]])))
    written = json.loads((tmp_path / "out.json").read_text())["annotations"]
    assert written == [
        pose | {"attributes": other["attributes"]} for pose, other in zip(poses, poses[::-1], strict=True)
    ]
