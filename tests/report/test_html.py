from mdating.report.html import load_macros
from mdating.report.table import Table


def test_load_macros_escapes_values():
    html = load_macros("table.html").render_table(Table("Pages", ("Name",), [("<b>a & b</b>",)]))
    assert "<td>&lt;b&gt;a &amp; b&lt;/b&gt;</td>" in html
