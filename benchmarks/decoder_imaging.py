"""Real HVC: calcium imaging of 75 cells during 22 s of song (Mackevicius et al. 2019)."""

from scipy.io import loadmat

from benchmarks.recordings import DATA
from stream.evaluation.arrays import average_onto, cross_validate
from stream.training.recipe import DEFAULT, RIDGE

NEURAL_HZ, SONG_HZ = 30, 200


def main():
    file = loadmat(DATA / "hvc_imaging" / "MackeviciusData.mat")
    neural = file["NEURAL"].T
    song = average_onto(file["SONG"].T, SONG_HZ, NEURAL_HZ, len(neural))
    models = {
        "ridge, 5 frames": RIDGE.changed(window_bins=5),
        "default LSTM": DEFAULT,
    }
    for name, found in cross_validate(neural, song, models=models).items():
        print(f"{name}: {found.explained_variance:.2f} of the variance, RMSE {found.rmse:.3g}")


if __name__ == "__main__":
    main()
