"""What a call raises."""


class RungError(Exception):
    """A call that gave no result. status and request_id are None if no reply began."""

    def __init__(
        self,
        message: str,
        code: str = "transport",
        status: int | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.status = status
        self.request_id = request_id
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.code}: {self.message}" + (f" ({self.request_id})" if self.request_id else "")


class APIError(RungError):
    """Rung's own refusal. code is the API's, such as "not_found", and retry_after is in seconds."""


class TransportError(RungError):
    """No whole answer came from Rung, so the call may or may not have taken effect."""
