import numpy as np
import pytest

from mdating.training.networks.page_analysis.labelled_pages import TEXT_LABEL, label_page
from mdating.training.networks.page_analysis.sample_generator import TrainingSampleGenerator
from tests.helpers.text_images import render_stroke_lines

FFT_SIZE = 512


def find_dominant_frequency(grey):
    """Return the vertical and horizontal frequency of the strongest Fourier component, in cycles per pixel."""
    spectrum = np.abs(np.fft.fft2(grey - grey.mean(), (FFT_SIZE, FFT_SIZE)))
    peak_indices = np.unravel_index(spectrum.argmax(), spectrum.shape)
    return np.fft.fftfreq(FFT_SIZE)[list(peak_indices)]


@pytest.fixture(scope="module")
def measurable_samples():
    """Samples that are mostly text, of a size at which the Fourier transform resolves the lines."""
    page = label_page(render_stroke_lines(), script_index=0, is_printed=False)
    generator = TrainingSampleGenerator([page], [1], seed=0)
    samples = []
    for _ in range(80):
        sample = generator.generate_sample(for_fine_pass=False)
        if 12 < sample.text_size < 40 and (sample.labels == TEXT_LABEL).mean() > 0.7:
            samples.append(sample)
    assert len(samples) > 10
    return samples


def test_generate_sample_draws_lines_at_labelled_angle(measurable_samples):
    angle_errors = []
    for sample in measurable_samples:
        frequency_y, frequency_x = find_dominant_frequency(sample.grey)
        angle_difference = np.arctan2(-frequency_x, frequency_y) - sample.angle
        wrapped_difference = np.angle(np.exp(2j * angle_difference)) / 2  # Modulo 180 degrees.
        angle_errors.append(abs(wrapped_difference))

    assert np.median(angle_errors) < 0.03


def test_generate_sample_draws_lines_at_labelled_size(measurable_samples):
    log_size_errors = []
    for sample in measurable_samples:
        frequency = np.hypot(*find_dominant_frequency(sample.grey))
        log_size_errors.append(abs(np.log(frequency * sample.text_size)))
    assert np.median(log_size_errors) < 0.1
