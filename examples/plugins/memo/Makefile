# Needs clang and lld, and no C library.
FLAGS = --target=wasm32 -std=c11 -ffreestanding -Wall -Wextra -Wconversion -Werror

memo.wasm: memo.c plugin.toml text.txt
	clang $(FLAGS) -O2 -mbulk-memory -nostdlib -Wl,--no-entry,--strip-debug,--stack-first -o $@ memo.c

.PHONY: lint
lint:
	clang-tidy --quiet --warnings-as-errors='*' memo.c -- $(FLAGS)
