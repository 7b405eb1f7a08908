"""The request as it is sent: the System One API with our additions."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, StrictBool

DecisionType = Literal["choice", "noul", "score", "text"]
Exit = Literal["low", "high"]
Effort = Literal["low", "high", "auto"]
EncoderName = Literal["independent", "conditioned", "cascade", "joint"]
Reads = Literal["words", "pixels", "both"]
"""What a model makes most of in a page's control: its text, its look with a short label, or its text and its look."""

Content = Annotated[Any, Field(description="A string, object or array. An asset's placeholder stands for its picture.")]
_Coordinate = Annotated[float, Field(strict=True, ge=-1e9, le=1e9, allow_inf_nan=False)]


class _LenientModel(BaseModel):
    """Other servers of this API take fields that we don't. They get a warning, not a refusal."""

    model_config = ConfigDict(extra="allow")


class ChoiceQuestion(_LenientModel):
    type: Literal["choice"]
    instructions: Content = None
    criteria: dict[str, Any] = Field(
        description='Option name to content, or to null when the name describes it. Or "$pool" to a PoolChoice.'
    )
    use_names: StrictBool = Field(True, description="False encodes text options without their names.")


class NoulCriteria(BaseModel):
    model_config = ConfigDict(extra="forbid")

    true: Content = None
    false: Content = None


class NoulQuestion(_LenientModel):
    type: Literal["noul"]
    instructions: Content = None
    criteria: NoulCriteria | None = None


class ScoreQuestion(_LenientModel):
    type: Literal["score"]
    instructions: Content = None
    criteria: list[Any] = Field(description="The levels, numbered from 0.")


class TextQuestion(_LenientModel):
    type: Literal["text"]
    instructions: Content = None


WireQuestion = ChoiceQuestion | NoulQuestion | ScoreQuestion | TextQuestion


class Asset(BaseModel):
    type: Literal["image"] = "image"
    format: str | None = Field(None, description="Not read: the format comes from the bytes.")
    data_base64: str | None = None
    part: str | None = Field(None, description="The name of the multipart part that holds the picture.")
    digest: SkipValidation[str | None] = Field(  # Beside a file it is not read.
        None,
        description='For a picture that the server may know: the BLAKE3 of "file " and its bytes. See status 409.',
    )


class Crop(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    asset: str = Field(description="The placeholder of the picture to cut from.")
    box: tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate] = Field(description="x, y, width and height.")
    scale: float = Field(1, strict=True, ge=0.01, le=100, description="Pixels to a unit of the box.")
    origin: tuple[_Coordinate, _Coordinate] = Field((0, 0), description="The picture's top left, in the box's units.")
    margin: float | None = Field(
        None, strict=True, ge=0, le=1e6, description="What to show around the box, in place of the usual padding."
    )


class Medium(BaseModel):
    type: Literal["image"] = "image"
    data: str = Field(description="Base64 or a data URL.")


class SystemOneRequest(_LenientModel):
    model: str | None = Field(None, description="A name from /v1/models, or jev-latest.")
    state: Content = None
    questions: dict[str, Annotated[WireQuestion, Field(discriminator="type")]]
    assets: dict[str, Asset] | None = Field(None, description="Placeholder to picture.")
    crops: dict[str, Crop] | None = Field(None, description="Placeholder to a part of an asset.")
    images: list[str] | None = Field(None, description="Base64 or data URLs, added to the state.")
    media: list[Medium | str] | None = Field(None, description="Pictures for the placeholders <image:1>, <image:2>, …")
    effort: Effort | None = Field(None, description="Defaults to high.")
    encoder: EncoderName | None = Field(None, description="Defaults to the model's best one for the effort.")
