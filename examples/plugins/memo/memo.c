// A plugin with no SDK and no libraries, following docs/plugin-abi.md.
// POST /v1/ingest/memo?actor=ann publishes its plain-text body, and
// ?view=weightiest orders any feed by weight.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(name)))
#define SECTION(name, content) \
  __asm__(".section .custom_section.feedloom." name ",\"\",@\n" content "\n")
#define TEXT(literal) ((Bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

SECTION("abi", ".ascii \"1\"");
SECTION("manifest", ".incbin \"plugin.toml\"");
SECTION("template.text.txt", ".incbin \"text.txt\"");

enum { PAGE_BYTES = 65536, MEMO_BYTES = 2000, CANDIDATE_BYTES = 56, WEIGHT_OFFSET = 28 };
enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2 };

typedef struct {
  const uint8_t *at;
  size_t length;
} Bytes;

// Memory: each call starts again at the linker's end of static data.

extern uint8_t __heap_base;
static uint8_t *top;

static uint8_t *take(size_t length) {
  size_t have = __builtin_wasm_memory_size(0);
  size_t need = ((size_t)top + length) / PAGE_BYTES + 1;
  if (need > have && __builtin_wasm_memory_grow(0, need - have) == SIZE_MAX) __builtin_trap();
  top += length;
  return top - length;
}

EXPORT("feedloom_alloc") uint8_t *alloc(size_t length) {
  top = &__heap_base;
  return take(length);
}

// Reading protobuf. The host's messages are well-formed.

static Bytes cut(Bytes *input, size_t length) {
  Bytes head = {input->at, length};
  *input = (Bytes){input->at + length, input->length - length};
  return head;
}

static size_t read_varint(Bytes *input) {
  uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    uint8_t byte = *cut(input, 1).at;
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return (size_t)value;
  }
}

// Moves past the next length-delimited field of this number. Its `at` is NULL if there is none.
static Bytes next_field(Bytes *message, size_t number) {
  while (message->length > 0) {
    size_t key = read_varint(message);
    if ((key & 7) == DELIMITED) {
      Bytes value = cut(message, read_varint(message));
      if (key >> 3 == number) return value;
    } else if ((key & 7) == VARINT) {
      read_varint(message);
    } else {
      cut(message, (key & 7) == FIXED64 ? 8 : 4);
    }
  }
  return (Bytes){NULL, 0};
}

static Bytes field(Bytes message, size_t number) { return next_field(&message, number); }

static bool equal(Bytes a, Bytes b) {
  for (size_t i = 0; i < a.length && i < b.length; i++) {
    if (a.at[i] != b.at[i]) return false;
  }
  return a.length == b.length;
}

// Writing protobuf. Each piece is appended at `top`, so pieces written in a row are one message.

static void put(Bytes bytes) {
  uint8_t *to = take(bytes.length);
  for (size_t i = 0; i < bytes.length; i++) to[i] = bytes.at[i];
}

static Bytes since(const uint8_t *start) { return (Bytes){start, (size_t)(top - start)}; }

static Bytes put_field(uint8_t number, Bytes value) {
  const uint8_t *start = top;
  *take(1) = (uint8_t)(number << 3 | DELIMITED);
  size_t length = value.length;
  for (; length >= 0x80; length >>= 7) *take(1) = (uint8_t)(length | 0x80);
  *take(1) = (uint8_t)length;
  put(value);
  return since(start);
}

static uint64_t answer(Bytes message) { return (uint64_t)(size_t)message.at << 32 | message.length; }

// The hooks.

// A protobuf string that is not UTF-8 would fail the hook, though the sender is at fault.
static bool is_utf8(Bytes text) {
  static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
  while (text.length > 0) {
    uint32_t point = *cut(&text, 1).at;
    if (point < 0x80) continue;
    size_t more = point >= 0xf0 ? 3 : point >= 0xe0 ? 2 : 1;
    if (point < 0xc0 || point > 0xf4 || more > text.length) return false;
    point &= 0x3fU >> more;
    for (size_t i = 0; i < more; i++) {
      uint8_t byte = *cut(&text, 1).at;
      if ((byte & 0xc0) != 0x80) return false;
      point = point << 6 | (byte & 0x3fU);
    }
    if (point < least[more] || point > 0x10ffff || (point & ~0x7ffU) == 0xd800) return false;
  }
  return true;
}

static Bytes put_data(Bytes text) {
  static const uint8_t hex[] = "0123456789abcdef";
  const uint8_t *start = top;
  put(TEXT("{\"text\":\""));
  for (size_t i = 0; i < text.length; i++) {
    uint8_t byte = text.at[i];
    if (byte < ' ' || byte == '"' || byte == '\\') {
      put(TEXT("\\u00"));
      *take(1) = hex[byte >> 4];
      byte = hex[byte & 15];
    }
    *take(1) = byte;
  }
  put(TEXT("\"}"));
  return since(start);
}

static uint64_t reject(Bytes reason) { return answer(put_field(2, reason)); }

EXPORT("feedloom_normalize") uint64_t normalize(const uint8_t *at, size_t length) {
  Bytes submission = {at, length};
  Bytes body = field(submission, 1);
  Bytes actor = {NULL, 0};
  for (Bytes pair; (pair = next_field(&submission, 3)).at != NULL;) {
    if (equal(field(pair, 1), TEXT("actor"))) {
      actor = field(pair, 2);
    } else if (!equal(field(pair, 1), TEXT("to"))) {
      return reject(TEXT("the query takes only `actor` and `to`"));
    }
  }
  if (actor.length == 0) return reject(TEXT("say whose memo this is with `?actor=ID`"));
  if (body.length == 0 || body.length > MEMO_BYTES || !is_utf8(body)) {
    return reject(TEXT("the body must be 1 to 2,000 bytes of UTF-8 text"));
  }

  Bytes data = put_data(body);
  const uint8_t *activity = top;
  put_field(2, actor);
  put_field(3, TEXT("memo.note"));
  put_field(12, data);
  Bytes action = put_field(1, since(activity));
  return answer(put_field(1, action));
}

// This view does not merge, so each candidate is a group. Its weight is already a packed float.
EXPORT("feedloom_rank") uint64_t rank(const uint8_t *at, size_t length) {
  Bytes candidates = field((Bytes){at, length}, 7);
  const uint8_t *scores = top;
  while (candidates.length >= CANDIDATE_BYTES) {
    put((Bytes){cut(&candidates, CANDIDATE_BYTES).at + WEIGHT_OFFSET, sizeof(float)});
  }
  return answer(put_field(1, since(scores)));
}
