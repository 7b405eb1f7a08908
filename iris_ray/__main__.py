import sys

from iris_ray.errors import NEEDS_FULL_INSTALL


def main() -> None:
    """The command, where the client's dependencies may be all that is installed."""
    try:
        from iris_ray.cli.main import main as run

        run()
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. {NEEDS_FULL_INSTALL}")


if __name__ == "__main__":
    main()
