"""The local web page: a server over the library, and the page's own files in `static`."""
