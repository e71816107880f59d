from .errors import PysirenError as PysirenError
