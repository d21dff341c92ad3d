"""PDFs that are written object by object, to reproduce structures that scanners and PDF readers create."""

import zlib

from tests.helpers.page_files import read_single_page

GREY_IMAGE_ENTRIES = "/ColorSpace/DeviceGray/BitsPerComponent 8"
#: The objects before this number are the catalog, the page tree, the page and its content stream.
FIRST_LAYER_OBJECT_NUMBER = 5


def make_image_object(encoded_pixels, size, *, entries=GREY_IMAGE_ENTRIES, filter_name="FlateDecode"):
    """Return an image object with `entries` added to its dictionary."""
    width, height = size
    dictionary = (
        f"<</Subtype/Image/Width {width}/Height {height}{entries}/Filter/{filter_name}/Length {len(encoded_pixels)}>>"
    )
    return dictionary.encode() + b"stream\n" + encoded_pixels + b"\nendstream"


def make_flate_image(pixels, *, entries=GREY_IMAGE_ENTRIES):
    """Return a losslessly compressed image object of uint8 `(H, W)`."""
    return make_image_object(zlib.compress(pixels.tobytes()), pixels.shape[::-1], entries=entries)


def read_pdf_of_layers(directory, layers, *, extra_objects=(), page_entries=""):
    """Write and decode a page of 24 x 16 points that each image object in `layers` covers completely.

    `layers` and then `extra_objects` are numbered from `FIRST_LAYER_OBJECT_NUMBER`.
    """
    layer_indices = range(len(layers))
    image_references = "".join(f"/I{index} {FIRST_LAYER_OBJECT_NUMBER + index} 0 R" for index in layer_indices)
    resources = f"/Resources<</XObject<<{image_references}>>>>"
    content_stream = " ".join(f"q 24 0 0 16 0 0 cm /I{index} Do Q" for index in layer_indices)
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 24 16]/Contents 4 0 R{resources}{page_entries}>>".encode(),
        f"<</Length {len(content_stream)}>>stream\n{content_stream}\nendstream".encode(),
        *layers,
        *extra_objects,
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % (number, text) for number, text in enumerate(objects, start=1))
    path = directory / "page.pdf"
    path.write_bytes(b"%PDF-1.6\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF")
    return read_single_page(path)
