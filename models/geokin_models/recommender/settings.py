"""Settings of recommendations."""

from typing import Annotated

from geokin_schemas.settings import Change, Section, setting


class RecommenderSettings(Section, frozen=True):
    """Settings of recommendations."""

    length: Annotated[int, setting("The most places in a user's list.", Change.RERANK, ge=1, le=1000)] = 10
    neighbours: Annotated[
        int, setting("How many of the most similar users the places are drawn from.", Change.RERANK, ge=3, le=1000)
    ] = 100
    min_users: Annotated[
        int, setting("The fewest of those users who must have visited a place.", Change.RERANK, ge=3, le=1000)
    ] = 3
    visit_radius_m: Annotated[
        float, setting("A stay is a visit to the nearest POI within this distance.", Change.RERANK, gt=0, le=1000)
    ] = 75.0
    reach_m: Annotated[
        float, setting("A place must lie this close to one of the user's own stays.", Change.RERANK, gt=0, le=2e7)
    ] = 25_000.0
    exclude: Annotated[
        tuple[str, ...],
        setting("Categories to leave out. Homes and sensitive or unknown categories always are.", Change.RERANK),
    ] = ("office", "factory", "school")

    def __post_init__(self) -> None:
        if self.min_users > self.neighbours:
            raise ValueError("min_users cannot be more than neighbours, or no place could be recommended")
