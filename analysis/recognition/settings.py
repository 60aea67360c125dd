"""What a user may set about features of their own."""

from pathlib import Path

from pydantic import field_validator

from oscine.files.paths import typed_paths
from oscine.settings import JobSettings


class OwnFeatureSettings(JobSettings):
    """Features from another program, which are tested beside Oscine's."""

    features: Path | None = None
    """Your own features, such as BirdNET's or Perch's embeddings, to test beside Oscine's: a table
    with each sound's path, a folder of BirdNET's or NumPy's files, or a .npz or .npy file."""
    disguised_features: Path | None = None
    """Your features of the disguised sounds. A first run with your own features saves those sounds
    among its results, in a folder named 'disguised'."""

    @field_validator("features", "disguised_features")
    @classmethod
    def _found_on_disk(cls, typed: Path | None) -> Path | None:
        return typed and typed_paths([str(typed)], Path())[0]
