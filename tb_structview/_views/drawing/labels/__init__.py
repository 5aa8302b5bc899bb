"""The titles, subtitles and notes of boxes."""
