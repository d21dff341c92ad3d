"""Build TEI manuscript descriptions in the forms that the Bodleian Library, Fihrist and e-codices publish."""

from mdating.corpus.corpus import load_corpus


def make_record(body, *, shelfmark="MS. Test 1", after_header="", root_attributes=""):
    """Make a TEI document with one `msDesc`, in which `body` follows the identifier."""
    return f"""<?xml version="1.0" encoding="UTF-8"?><?xml-model href="msdesc.rng"?>
    <TEI xmlns="http://www.tei-c.org/ns/1.0" {root_attributes}><teiHeader><fileDesc>
      <publicationStmt><idno type="catalogue">Western</idno><date when="2017"/></publicationStmt>
      <sourceDesc><msDesc>
        <msIdentifier><settlement>Oxford</settlement><repository>Bodleian
          Library</repository><idno type="ieArk">ark:1/x</idno><idno type="shelfmark">{shelfmark}</idno>
        </msIdentifier>{body}
      </msDesc></sourceDesc></fileDesc></teiHeader>{after_header}</TEI>"""


def make_origin(content):
    """Wrap `content` in `history/origin`."""
    return f"<history><origin>{content}</origin></history>"


def make_dated_origin(first_year, last_year):
    """Make a `history` element whose `origDate` has the given bounds."""
    return make_origin(f'<origDate calendar="Gregorian" notBefore="{first_year}" notAfter="{last_year}"/>')


def load_with_record(root, document, *, file_name="record.xml"):
    """Write `document` to `root / file_name`, and load the corpus at `root`."""
    (root / file_name).write_text(document, "utf-8")
    return load_corpus(root)


def get_dates_by_file(corpus):
    """Map the display name of each entry's file to its date, as text."""
    return {entry.page.file: str(entry.dates) for entry in corpus.entries}
