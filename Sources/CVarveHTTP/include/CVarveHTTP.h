// One signed HTTP request through libcurl, whose variadic calls Swift cannot make.

#ifndef CVARVEHTTP_H
#define CVARVEHTTP_H

#include <stdbool.h>
#include <stddef.h>

/// Keeps its connections open between requests. One thread at a time.
typedef struct varve_http varve_http;

typedef struct {
  const char *method, *url;
  /// Lines such as "Range: bytes=0-9", and then NULL.
  const char *const *headers;
  /// As CURLOPT_AWS_SIGV4 takes it, and the two halves of the credentials.
  const char *signing, *key_id, *secret;
  /// NULL for a request with no body.
  const void *body;
  size_t body_count;
  /// The request fails once next to nothing has moved for this long.
  long stall_seconds;
  void *context;
  /// Takes the response's body. Returning false ends the request.
  bool (*receive)(void *context, long status, const void *bytes, size_t count);
  /// Asked at least once a second.
  bool (*is_cancelled)(void *context);
} varve_http_request;

/// Its strings last until the client's next request.
typedef struct {
  long status;
  /// NULL if there is none.
  const char *etag;
  /// NULL if the whole response arrived.
  const char *failure;
} varve_http_response;

/// NULL if memory is short, or if the platform has no libcurl.
varve_http *varve_http_create(void);
void varve_http_destroy(varve_http *client);
varve_http_response varve_http_send(varve_http *client, const varve_http_request *request);

#endif
