"""Write a catalogue, and load the corpus that it describes."""

from mdating.corpus.corpus import load_corpus

#: The images that `BASE_CATALOGUE` names.
IMAGE_NAMES = ("ms/a.png", "ms/é b.png")
BASE_CATALOGUE = "file,date,manuscript\nms/a.png,1342,Liège 1\nms/é b.png,1410-1435,Liège 2\n"
#: The result of `list_labels` for `BASE_CATALOGUE`.
BASE_LABELS = [("a.png", 1342, 1342, "Liège 1"), ("é b.png", 1410, 1435, "Liège 2")]


def load_with_catalogue(root, text, *, file_name="list.csv"):
    """Write `text` to `root / file_name` as UTF-8 with its line endings unchanged, and load the corpus at `root`."""
    (root / file_name).write_bytes(text.encode())
    return load_corpus(root)


def load_with_rows(root, rows):
    """Load the corpus at `root` with a catalogue of `rows`, each of the form "file,date,manuscript,writer"."""
    return load_with_catalogue(root, "\n".join(["file,date,manuscript,writer", *rows]), file_name="catalogue.csv")


def list_labels(corpus):
    """List the file name, the first year, the last year and the manuscript of each entry."""
    return [
        (entry.page.path.name, entry.dates.not_before, entry.dates.not_after, entry.manuscript)
        for entry in corpus.entries
    ]


def load_corpus_with_defects(root, image_factory):
    """Load a corpus with a duplicate, an empty, a missing and an unlisted file, and with markup in its names."""
    original_path, *_ = image_factory("a.png", "b.png", "c.png", "[red]extra.png")
    (root / "copy.png").write_bytes(original_path.read_bytes())
    (root / "empty.png").touch()
    rows = [
        "a.png,s. XIV,A",
        "b.png,s. XIV,A",
        "c.png,410 BC,B",
        "copy.png,[1500],C",
        "empty.png,1342,D",
        "[/missing]\x1b.png,1342,E",
    ]
    return load_with_rows(root, rows)


def load_hijri_corpus(root, image_factory, *, manuscript_count, writer_count, year_count):
    """Load a corpus of one-page manuscripts, whose writers and years from 800 AH are assigned in rotation."""
    rows = []
    for index in range(manuscript_count):
        image_factory(f"{index}.png")
        rows.append(f"{index}.png,{800 + index % year_count} AH,ms {index},writer {index % writer_count}")
    return load_with_rows(root, rows)
