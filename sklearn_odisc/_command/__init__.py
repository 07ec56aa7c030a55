"""The steps of the ``odisc`` command."""
