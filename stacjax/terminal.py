"""Where stacjax prints. Set `stacjax.console.quiet = True` for silence."""

from rich.console import Console

# No markup or emoji codes, so that names from a user's file print as they are.
console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
