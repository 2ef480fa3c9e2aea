// Calls ISA-L's encoder on one chunk of the shards after another, without Python's cost per call.

enum { MOST_SHARDS = 256 };

typedef void encoder(int length, int sources, int targets, unsigned char* tables,
                     unsigned char** source, unsigned char** target);

void encode_in_chunks(encoder* encode, int chunk, int length, int sources, int targets,
                      unsigned char* tables, unsigned char** source, unsigned char** target) {
  unsigned char* from[MOST_SHARDS];
  unsigned char* to[MOST_SHARDS];
  for (int start = 0; start < length; start += chunk) {
    for (int i = 0; i < sources; ++i) from[i] = source[i] + start;
    for (int i = 0; i < targets; ++i) to[i] = target[i] + start;
    encode(length - start < chunk ? length - start : chunk, sources, targets, tables, from, to);
  }
}
