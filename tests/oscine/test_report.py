import numpy as np

from oscine import report
from oscine.synthetic import Singer


def test_users_text_stays_text(tmp_path):
    name = '"><script>$\\bad$</script>'
    drawing = report.new_figure()
    report.draw_spectrogram(drawing.subplots(), Singer(0).motif(), 32_000, title=name)
    parts = [
        report.paragraph(name),
        report.warning(name),
        report.table({name: [name, 0.12345, np.nan]}, name),
        report.figure(drawing, name),
        report.audio(np.zeros(10), 8000, name),
    ]
    report.write_page(tmp_path / "page.html", name, [report.Section(name, parts)], {"in": name})
    page = (tmp_path / "page.html").read_text()
    assert "<script>" not in page
    assert "<td>0.123</td>" in page
    assert "data:image/png" in page and "data:audio/wav" in page
