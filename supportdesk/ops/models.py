from django.db import models


class KeyInUse(models.Model):
    """A hash made with each SECRET_KEY that the database has been run under, so that a wrong one is noticed at once."""

    mark = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"key {self.pk}"
