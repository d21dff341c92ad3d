"""The argument parser of the `mdating` command.

The `dest` of each argument is a parameter of `run_command` in the command's module. This module imports no heavy
library, so that `--help` and `--version` return immediately.
"""

import argparse
from pathlib import Path

from mdating import __version__

TRAINING_HINT = "To train a model: python -m mdating.train data.root=DIRECTORY"
BINARIZERS = ("binet", "sauvola", "otsu")

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_INPUTS_HELP = "images, PDFs, directories or IIIF manifests"


def build_parser() -> argparse.ArgumentParser:
    """Build the parser, with one subparser for each command.

    Returns:
        A parser whose result has the name of the command under `command`.
    """
    parser = argparse.ArgumentParser(
        "mdating", description="Date historical manuscripts from their handwriting.", epilog=TRAINING_HINT
    )
    parser.add_argument("--version", action="version", version=f"mdating {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=summary)

    _configure_predict(add_command("predict", "date pages, each with an 80 percent interval"))
    _configure_serve(add_command("serve", "open the workbench in the browser, to date, view and annotate pages"))
    _configure_binarize(add_command("binarize", "write each page's ink mask as a PNG, with the ink black"))
    _configure_augment(add_command("augment", "write elastically morphed copies of each page as PNGs"))
    _configure_features(add_command("features", "write each page's features as a NumPy .npz file"))
    _configure_download(add_command("download", "fetch MPS, or the shipped model's training pages, as a corpus"))
    _add_corpus_arguments(add_command("check", "show how a corpus is parsed, before training on it"))
    _configure_evaluate(add_command("evaluate", "score a model on a dated corpus, with no training"))
    _configure_compare(
        add_command("compare", "show the paired difference of each run from the first, on the same test pages")
    )
    return parser


def _configure_predict(parser: argparse.ArgumentParser) -> None:
    _add_page_arguments(parser)
    _add_model_argument(parser)
    _add_file_argument(parser, "--out", dest="output_path", help_text="write the dates as .csv, .json or TEI .xml")
    _add_file_argument(parser, "--report", dest="report_path", help_text="write an HTML report with the evidence")
    parser.add_argument(
        "--pages", dest="page_numbers", metavar="3-8", help="date only these pages of a PDF, TIFF or manifest"
    )

    region_options = parser.add_mutually_exclusive_group()
    region_options.add_argument(
        "--region", metavar="X,Y,W,H", help="date one box: its left, top, width and height in pixels"
    )
    region_options.add_argument(
        "--each-region", action="store_true", help="date each ALTO or PAGE region, or each detected text block"
    )

    pooling_options = parser.add_mutually_exclusive_group()
    pooling_options.add_argument(
        "--pool",
        dest="pooling",
        action="store_const",
        const="all",
        help="pool all pages as one volume, which is divided into units",
    )
    pooling_options.add_argument(
        "--pool-each",
        dest="pooling",
        action="store_const",
        const="each",
        help="pool each directory, PDF or manifest as one volume",
    )

    parser.add_argument("--earliest", metavar="DATE", help="a known earliest date: 1350, -400, '700 AH', 's. XIII'")
    parser.add_argument("--latest", metavar="DATE", help="a known latest date")
    parser.add_argument(
        "--corpus", dest="corpus_directory", type=Path, metavar="DIR", help="the model's training pages, for the report"
    )
    _add_model_usage_arguments(parser)


def _configure_serve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=f"{_INPUTS_HELP} to add")
    _add_file_argument(
        parser, "--model", dest="model_path", help_text="default: the model used last, or the shipped model"
    )
    parser.add_argument(
        "--workbench",
        dest="workbench_directory",
        type=Path,
        metavar="DIR",
        help="the directory that stores your work; default: one in your user data directory",
    )
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: any free port")
    parser.add_argument("--no-browser", dest="launch_browser", action="store_false", help="only print the URL")
    _add_device_argument(parser)


def _configure_binarize(parser: argparse.ArgumentParser) -> None:
    _add_page_arguments(parser)
    _add_output_directory_argument(parser)
    _add_binarizer_arguments(parser, default="binet")


def _configure_augment(parser: argparse.ArgumentParser) -> None:
    _add_page_arguments(parser)
    _add_output_directory_argument(parser)
    parser.add_argument("--copies", type=int, default=3, help="the number of copies of each page; default 3")
    parser.add_argument("--displacement", type=float, default=1.0, help="the mean shift in pixels; default 1")
    parser.add_argument("--radius", type=float, default=8.0, help="the smoothing radius in pixels; default 8")
    parser.add_argument("--seed", type=int, default=0, help="the random seed; default 0")


def _configure_features(parser: argparse.ArgumentParser) -> None:
    _add_page_arguments(parser)
    parser.add_argument(
        "--out", dest="output_path", type=Path, required=True, metavar="FILE", help="the .npz file to write"
    )
    parser.add_argument(
        "--features",
        dest="feature_names",
        default="hinge",
        metavar="NAMES",
        help="any of hinge (the default), cohinge, quadhinge, zonehinge, deltahinge, tcc, junclets, edge_hinge, "
        "soft_hinge, gabor, hog and resnet18, separated by commas",
    )
    parser.add_argument(
        "--line-pitch", type=int, metavar="PIXELS", help="crop to the text area, and rescale it to this line pitch"
    )
    _add_binarizer_arguments(parser, default="otsu")
    _add_resnet_weights_argument(parser)


def _configure_download(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpus_name", choices=("mps", "latin"), help="mps from Zenodo, or latin from the pages' GitHub repositories"
    )
    parser.add_argument("directory", type=Path, metavar="DIR", help="the directory of the corpus; a rerun continues")
    parser.add_argument("--yes", dest="assume_yes", action="store_true", help="do not ask before downloading")
    parser.add_argument("--mirror", dest="base_url", metavar="URL", help="a server to use instead of Zenodo or GitHub")


def _configure_evaluate(parser: argparse.ArgumentParser) -> None:
    _add_corpus_arguments(parser)
    _add_device_argument(parser)
    _add_force_argument(parser)
    _add_model_argument(parser)
    _add_file_argument(parser, "--out", dest="output_path", help_text="write the metrics as .json")
    _add_file_argument(parser, "--report", dest="report_path", help_text="write an HTML report with plots")
    parser.add_argument(
        "--by",
        dest="breakdown_names",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also score by the values of a catalogue column; may be repeated",
    )
    _add_model_usage_arguments(parser)


def _configure_compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "baseline_path",
        type=Path,
        metavar="RUNS",
        help="the baseline: a run, its seeds as A,B,C, or a sweep directory",
    )
    parser.add_argument(
        "run_paths", type=Path, nargs="*", metavar="RUNS", help="the runs to compare with it, in the same forms"
    )
    parser.add_argument(
        "--out",
        dest="output_paths",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="write .csv, .json or .tex, or a figure as .pdf or .svg; may be repeated",
    )
    _add_force_argument(parser)


def _add_page_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of every command that reads pages and writes files."""
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=_INPUTS_HELP)
    _add_device_argument(parser)
    _add_force_argument(parser)


def _add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus_directory", type=Path, metavar="DIR", help="a directory of dated pages")
    _add_file_argument(
        parser,
        "--catalogue",
        dest="catalogue_path",
        help_text="a table, a TEI file or a directory of them; default: those in DIR",
    )
    parser.add_argument("--hijri-folders", action="store_true", help="directories named 1 to 14 are Hijri centuries")


def _add_model_argument(parser: argparse.ArgumentParser) -> None:
    _add_file_argument(parser, "--model", dest="model_path", help_text="default: the shipped Latin-script model")


def _add_model_usage_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the calendar of the output, and the external files that some models need."""
    parser.add_argument("--calendar", choices=("auto", "ce", "hijri"), default="auto", help="hijri adds years AH")
    _add_file_argument(
        parser, "--vectors", dest="vectors_path", help_text="an .npz file, for a model trained on precomputed vectors"
    )
    _add_resnet_weights_argument(parser)


def _add_binarizer_arguments(parser: argparse.ArgumentParser, *, default: str) -> None:
    parser.add_argument(
        "--method", dest="binarizer", choices=BINARIZERS, default=default, help=f"the binarizer; default {default}"
    )
    _add_file_argument(parser, "--weights", dest="binet_weights", help_text="BiNet weights that you trained")


def _add_resnet_weights_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--resnet-weights", type=Path, metavar="DIR", help="ResNet-18 weights, instead of a Hugging Face download"
    )


def _add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")


def _add_force_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace files that are not unmodified mdating outputs")


def _add_file_argument(parser: argparse.ArgumentParser, flag: str, *, dest: str, help_text: str) -> None:
    parser.add_argument(flag, dest=dest, type=Path, metavar="FILE", help=help_text)


def _add_output_directory_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        dest="output_directory",
        type=_parse_output_directory,
        required=True,
        metavar="DIR",
        help="the directory for the images",
    )


def _parse_output_directory(argument: str) -> Path:
    path = Path(argument)
    if path.suffix.lower() in _IMAGE_SUFFIXES:
        raise argparse.ArgumentTypeError(f"expected a directory for the images, got the file name {argument}")
    return path
