from stream.sources.acquisition import bin_spikes, read_acquisition


def read_counts(path, settings):
    """A whole recording, binned from its time 0, with the units in the model's order."""
    acquisition = read_acquisition(path, settings.detector)
    bins = int(acquisition.covered_s[1] / settings.bin_s) + 1
    return bin_spikes(acquisition.spikes.ordered_as(settings.units), settings, 0, bins)
