from fractions import Fraction

import av
import numpy as np
import pytest

import pgmtrack as pg

LENGTH = 40


def numbered(index):
    """A picture that shows its number in binary, in six bars, over a black lower half."""
    picture = np.zeros((48, 96, 3), np.uint8)
    picture[:24] = np.repeat(255 * (index >> np.arange(6) & 1), 16)[:, None]
    return picture


def number(frame):
    return int((frame.rgb()[12, 8::16, 0] > 127) @ 2 ** np.arange(6))


def encode(path, codec="libx264", stamps=range(LENGTH), rotation=0, mirror=False, **container_options):
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, 30, {"g": "12", "bf": "3", "x264-params": "b-adapt=0:scenecut=0"})
        stream.codec_context.width, stream.codec_context.height = 96, 48
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        for index, stamp in enumerate(stamps):
            picture = av.VideoFrame.from_ndarray(numbered(index), format="rgb24")
            picture.pts, picture.time_base = int(stamp), Fraction(1, 30)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


UNEVEN = np.cumsum(np.random.default_rng(0).integers(1, 9, LENGTH))


@pytest.mark.parametrize(
    ("name", "codec", "stamps"),
    [
        ("b_frames.mp4", "libx264", range(LENGTH)),
        ("variable_rate.mp4", "libx264", UNEVEN),
        ("variable_rate.mkv", "libx264", UNEVEN),
        ("late_start.mov", "libx264", range(100, 100 + LENGTH)),
        ("b_frames.avi", "mpeg4", range(LENGTH)),
        ("h264.avi", "libx264", range(LENGTH)),
        ("stream.ts", "libx264", range(LENGTH)),
        ("bare.h264", "libx264", range(LENGTH)),
    ],
)
def test_frame_k_is_the_kth_picture_shown_however_it_is_reached(tmp_path, name, codec, stamps):
    video = pg.open_video(encode(tmp_path / name, codec, stamps))
    assert len(video) == LENGTH
    assert [(frame.index, number(frame)) for frame in video] == [(k, k) for k in range(LENGTH)]
    assert [number(video[k]) for k in range(LENGTH)] == list(range(LENGTH))
    assert [number(frame) for frame in video[30:10:-7]] == [30, 23, 16]


def test_a_stream_that_begins_between_key_frames_starts_at_the_first_picture_shown(tmp_path):
    with av.open(encode(tmp_path / "whole.ts")) as whole, av.open(tmp_path / "late.ts", "w") as late:
        stream = late.add_stream_from_template(whole.streams.video[0])
        for packet in list(whole.demux(video=0))[5:-1]:
            packet.stream = stream
            late.mux(packet)
    video = pg.open_video(tmp_path / "late.ts")
    assert [number(frame) for frame in video] == list(range(12, LENGTH))
    assert number(video[15]) == 27


@pytest.mark.parametrize(("degrees", "mirror"), [(90, False), (180, False), (-90, False), (0, True), (90, True)])
def test_a_rotation_tag_is_applied_as_a_player_would(tmp_path, degrees, mirror):
    video = pg.open_video(encode(tmp_path / "phone.mp4", rotation=degrees, mirror=mirror))
    upright = np.rot90(numbered(5), degrees // 90)[:, :: -1 if mirror else 1]  # anticlockwise, then mirrored
    assert (video.height, video.width) == upright.shape[:2]
    assert np.abs(video[5].rgb().astype(int) - upright).mean() < 5


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("index_last.mp4", "libx264", {}),
        ("index_first.mp4", "libx264", {"movflags": "faststart"}),
        ("clip.mkv", "libx264", {}),
        ("clip.avi", "mpeg4", {}),
    ],
)
def test_a_cut_off_file_is_refused_when_it_is_opened(tmp_path, name, codec, options):
    path = encode(tmp_path / name, codec, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(pg.InputError, match="cut off"):
        pg.open_video(path)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("clip.mp4", "libx264", {"movflags": "faststart"}), ("clip.mkv", "libx264", {}), ("clip.avi", "mpeg4", {})],
)
def test_a_file_that_lacks_only_its_last_frame_is_refused(tmp_path, name, codec, options):
    path = encode(tmp_path / name, codec, **options)
    with av.open(path) as container:
        last = max(packet.pos for packet in container.demux() if packet.size)
    path.write_bytes(path.read_bytes()[:last])
    with pytest.raises(pg.InputError, match="cut off"):
        pg.open_video(path)


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {"live": "1"}), ("a.mp4", {"movflags": "frag_keyframe"})])
def test_a_recording_that_states_no_size_or_has_data_appended_is_whole(tmp_path, name, options):
    path = encode(tmp_path / name, **options)
    path.write_bytes(path.read_bytes() + b"a camera's own notes")
    assert len(pg.open_video(path)) == LENGTH


@pytest.mark.parametrize(("contents", "cause"), [(None, "no video file"), (b"", "empty"), (b"x,y\n", "can't be read")])
def test_a_file_that_is_no_video_is_refused_with_the_cause(tmp_path, contents, cause):
    path = tmp_path / "clip.mp4"
    if contents is not None:
        path.write_bytes(contents)
    with pytest.raises(pg.InputError, match=cause):
        pg.open_video(path)


def test_a_written_video_reads_back_even_with_an_odd_size_and_a_colon_in_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pg.write_video("12:30.mp4", (numbered(k)[:47, :95] for k in range(9)), fps=25)
    video = pg.open_video("12:30.mp4")
    assert (video.width, video.height, video.fps) == (96, 48, 25)
    assert [number(frame) for frame in video] == list(range(9))


def test_a_write_that_fails_leaves_no_file(tmp_path):
    def pictures():
        yield from map(numbered, range(30))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pg.write_video(tmp_path / "half.mp4", pictures())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("recoloured", [False, True])
def test_a_seek_keeps_the_palette(tmp_path, recoloured):
    greys = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 4, axis=1)
    with av.open(str(tmp_path / "grey.avi"), "w") as container:
        stream = container.add_stream("rawvideo", 30)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 16, 16, "pal8"
        for index in range(12):
            palette = 255 - greys if recoloured and index >= 5 else greys
            picture = av.VideoFrame.from_ndarray((np.full((16, 16), 15 * index, np.uint8), palette), format="pal8")
            container.mux(stream.encode(picture))
    assert (pg.open_video(tmp_path / "grey.avi")[10].rgb() == (105 if recoloured else 150)).all()


@pytest.mark.parametrize(
    ("matrix", "full_range", "planes", "rgb"),
    [
        (8, True, (100, 108, 178), (170, 80, 70)),  # YCgCo: Y - Cg + Co, Y + Cg, Y - Cg - Co
        (8, False, (102, 110, 172), (170, 80, 70)),
        (10, True, (100, 128, 128), (100, 100, 100)),  # BT.2020 with constant luminance
    ],
)
def test_colour_matrices_that_ffmpeg_does_not_convert_are_read(tmp_path, matrix, full_range, planes, rgb):
    picture = av.VideoFrame.from_ndarray(np.tile(np.uint8(planes)[:, None, None], (1, 32, 32)), format="yuv444p")
    with av.open(str(tmp_path / "clip.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "0"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 32, 32, "yuv444p"
        for each in (codec, picture):
            each.colorspace, each.color_range = matrix, 1 + full_range
        container.mux([*stream.encode(picture), *stream.encode()])
    assert pg.open_video(tmp_path / "clip.mp4")[0].rgb()[16, 16].tolist() == pytest.approx(rgb, abs=2)


def test_a_seek_in_a_file_of_an_old_x264_gives_the_picture_that_playing_gives(data):
    video = pg.open_video(data / "animals/openfield/m3v1mp4.mp4")  # 4:4:4, with its second key frame at 182
    assert (video[185].rgb() == video[:186][-1].rgb()).all()
