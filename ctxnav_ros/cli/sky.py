"""`ctxnav sky`."""

import logging
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ctxnav_ros.cli.options import ConfigFile, Force, OutFolder, Overrides
from ctxnav_ros.errors import CtxnavError, InputError

_LOG = logging.getLogger(__name__)


def sky(
    image_dir: Annotated[
        Path, typer.Argument(metavar="IMAGE_DIR", readable=False, help="Folder of upward images.")
    ],
    out: OutFolder,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
    *,
    force: Force = False,
) -> None:
    """Find the sky in each image of a folder.

    Writes DIR/NAME.png for each: 255 is sky. The mask of a dark, blinded or covered view is all 0,
    and a warning names it.
    """
    from ctxnav_ros.cli.console import print_counts, print_line, progress_bar
    from ctxnav_ros.config.files import load_config
    from ctxnav_ros.io.outputs.mask_files import MASK_FILE, mask_names, write_mask
    from ctxnav_ros.io.outputs.protected import config_files
    from ctxnav_ros.io.outputs.replacing import Outputs
    from ctxnav_ros.io.outputs.staging import staged
    from ctxnav_ros.vision.images import FrameError, image_files, read_image
    from ctxnav_ros.vision.sky.segmenter import SkySegmenter

    config = load_config(config_file, overrides or ())
    segmenter = SkySegmenter(config)
    paths = image_files(image_dir)
    if out.is_dir() and out.samefile(image_dir):
        raise CtxnavError(f"{out}: masks would mix with the images; choose another --out")
    names, inputs = mask_names(paths), [*paths, *config_files(config_file, config)]
    masks = Outputs(out, dict.fromkeys(names, MASK_FILE), inputs, force=force)
    counts: Counter[str] = Counter()

    with staged(masks) as folder, progress_bar("Segmenting") as show_progress:
        for done, (path, name) in enumerate(zip(paths, names, strict=True)):
            show_progress(done / len(paths))
            try:
                image = read_image(path)
            except FrameError as error:
                _LOG.warning("skipped %s", error)
                counts["Skipped"] += 1
                continue
            segmenter.forget_circle()
            segmentation = segmenter.segment(image)
            if reason := segmentation.abstained:
                _LOG.warning("%s: the view is %s, so its mask is empty", path, reason)
            counts[f"Abstained: {reason}" if reason else "Segmented"] += 1
            write_mask(folder / name, segmentation.mask())
        if counts["Skipped"] == len(paths):
            raise InputError(f"{image_dir}: none of its images can be used; see the warnings above")
    print_counts("Images", counts)
    print_line(f"Masks are in {out}")
