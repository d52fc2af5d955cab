import gzip
import re

import hatanaka
import numpy as np
import pytest
from input_files import assert_same, first_epochs, read, write

from ctxnav_ros.errors import InputError


@pytest.fixture
def nav(data_dir):
    return data_dir / "gnss/whampoa_m8t/base.nav"


@pytest.fixture
def parts(data_dir):
    return first_epochs(data_dir / "gnss/whampoa_m8t/rover.obs", 20)


@pytest.fixture
def text(parts):
    return parts[0] + "".join(parts[1])


@pytest.fixture
def clean(text, nav, tmp_path):
    return read(write(tmp_path / "clean.obs", text), nav)[0]


def only_system(epoch, letter):
    first, *records = epoch.splitlines(keepends=True)
    kept = [record for record in records if record[0] == letter]
    return f"{first[:32]}{len(kept):3d}\n" + "".join(kept)


FORMS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "hatanaka": hatanaka.rnx2crx,
    "hatanaka in gzip": lambda text: gzip.compress(hatanaka.rnx2crx(text.encode())),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "trimmed": lambda text: re.sub(r" +\n", "\n", text),
    "with events": lambda text: text.replace("\n>", f"\n>{'4  1':>34}\n{'COMMENT':>67}\n>"),
}


@pytest.mark.parametrize("form", FORMS)
def test_observations_in_any_form_and_under_any_name_read_alike(form, text, nav, clean, tmp_path):
    odd_nav = write(tmp_path / "$(nav) *%Y.Z", gzip.compress(nav.read_bytes()))
    measurements, skipped = read(write(tmp_path / "é *.gz", FORMS[form](text)), odd_nav)
    assert_same(measurements, clean)
    assert not skipped


def test_files_split_by_time_and_by_system_read_as_one(parts, nav, clean, tmp_path):
    header, epochs = parts
    paths = [write(tmp_path / "late", header + "".join(epochs[10:]))]
    for letter in "GC":
        body = "".join(only_system(epoch, letter) for epoch in epochs[:10])
        paths.append(write(tmp_path / letter, header + body))
    assert_same(read(*paths, nav)[0], clean)


@pytest.mark.parametrize("pack", [str, hatanaka.rnx2crx])
def test_cutting_the_end_off_changes_no_earlier_epoch(pack, text, nav, clean, tmp_path):
    content = pack(text)
    measurements, skipped = read(write(tmp_path / "cut", content[:-1500]), nav)
    assert 10 < len(measurements) < len(clean)
    assert_same(measurements[:-1], clean[: len(measurements) - 1])
    assert any("damaged" in what for what in skipped)


def test_a_damaged_record_costs_one_satellite(text, nav, clean, tmp_path):
    damaged = text.replace("G14  20618900.381", "G14  2061#900.381")
    measurements, skipped = read(write(tmp_path / "damaged", damaged), nav)
    assert set(clean[0].signals.sats) - set(measurements[0].signals.sats) == {"G14"}
    assert skipped == {"damaged RINEX records": 1}


@pytest.mark.parametrize("index", [0, 9, 19])
def test_a_wild_date_costs_one_epoch(index, parts, nav, clean, tmp_path):
    header, epochs = parts
    epochs[index] = epochs[index].replace("> 2021", "> 2027")
    measurements, skipped = read(write(tmp_path / "wild", header + "".join(epochs)), nav)
    assert [m.utc_s for m in measurements] == [m.utc_s for m in clean if m is not clean[index]]
    assert skipped == {"records out of time order": 1}


def test_a_navigation_record_that_lost_a_line_spares_the_others(text, nav, clean, tmp_path):
    lines = nav.read_text().splitlines(keepends=True)
    del lines[next(i for i, line in enumerate(lines) if line.startswith("E")) + 3]
    measurements, skipped = read(tmp_path / "clean.obs", write(tmp_path / "nav", "".join(lines)))
    assert_same(measurements, clean)
    assert skipped == {"damaged ephemerides": 1}


def test_rinex_2_navigation_files_give_the_same_signals(data_dir, tmp_path):
    folder = data_dir / "gnss/berlin"
    records = re.findall(
        r"^[GR]\d\d .*\n(?: .*\n)+", (folder / "brdc.rnx").read_text(), re.MULTILINE
    )
    for letter, kind in ("GN", "RG"):
        lines = [f"{'2.11':>9}{'':11}{kind:40}RINEX VERSION / TYPE\n{'':60}END OF HEADER\n"]
        for record in (record for record in records if record[0] == letter):
            start = f"{int(record[1:3]):2d} {record[6:20]}{int(record[21:23]):5.1f}"
            lines.append(start + record[23:].replace("\n ", "\n").replace("e", "D"))
        write(tmp_path / letter, "".join(lines))
    expected = read(folder / "rover.obs", folder / "brdc.rnx")[0]
    assert_same(read(folder / "rover.obs", tmp_path)[0][:20], expected[:20])


def test_stamps_of_2016_are_seventeen_seconds_behind_gps_time(data_dir):
    folder = data_dir / "gnss/berlin"
    first = read(folder / "rover.obs", folder / "brdc.rnx")[0][0]  # 11:10:41.7 in the file
    assert first.utc_s == pytest.approx(
        np.datetime64("2016-06-06T11:10:24").astype(int) + 0.7, abs=2e-3, rel=0
    )


def test_observations_without_ephemerides_are_refused(text, tmp_path):
    with pytest.raises(InputError, match=r"rover: .*add the RINEX navigation file"):
        read(write(tmp_path / "rover", text))


def test_ephemerides_of_another_day_are_refused(text, data_dir, tmp_path):
    with pytest.raises(InputError, match=r"base\.nav: .*2021-05-17.* do not cover .*2021-05-21"):
        read(write(tmp_path / "rover", text), data_dir / "gnss/tst_f9p/base.nav")


@pytest.mark.parametrize("other", ["same stamps", "other receiver"])
def test_a_second_receiver_in_the_folder_is_refused(other, text, nav, data_dir, tmp_path):
    paths = [nav.with_name("rover.obs"), data_dir / "gnss/whampoa_f9p/rover.obs"]
    if other == "same stamps":
        paths[1] = write(tmp_path / "base", re.sub(r"(?m)^([GC]..  \d{4})\d", r"\g<1>0", text))
    with pytest.raises(InputError, match="two receivers"):
        read(*paths, nav)
