"""From the user's files to a `Record`: formats, conventions and averaging."""
