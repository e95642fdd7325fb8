"""Text as callers send it, taken apart for translation and put back together."""
