"""The files and pictures of `foreshock rank`. Import its modules by name: only `model_file` is light."""
