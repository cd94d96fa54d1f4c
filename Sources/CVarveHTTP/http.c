#include "CVarveHTTP.h"

#include <stdlib.h>

// Of Apple's systems, only macOS has libcurl.
#if defined(__APPLE__) && !__has_include(<curl/curl.h>)

varve_http *varve_http_create(void) { return NULL; }
void varve_http_destroy(varve_http *client) {}
varve_http_response varve_http_send(varve_http *client, const varve_http_request *request) { abort(); }

#else
#include <curl/curl.h>

#if LIBCURL_VERSION_NUM < 0x075800
#error "VarveReplication needs libcurl 7.88 or later, to sign requests for S3."
#endif

struct varve_http {
  CURL *curl;
  const varve_http_request *request;
  char failure[CURL_ERROR_SIZE];
};

varve_http *varve_http_create(void) {
  varve_http *client = calloc(1, sizeof *client);
  if (client && (client->curl = curl_easy_init())) return client;
  free(client);
  return NULL;
}

void varve_http_destroy(varve_http *client) {
  curl_easy_cleanup(client->curl);
  free(client);
}

static size_t receive(char *bytes, size_t size, size_t count, void *context) {
  varve_http *client = context;
  long status = 0;
  curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
  return client->request->receive(client->request->context, status, bytes, count) ? count : CURL_WRITEFUNC_ERROR;
}

static int note_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent) {
  varve_http *client = context;
  return client->request->is_cancelled(client->request->context);
}

varve_http_response varve_http_send(varve_http *client, const varve_http_request *request) {
  CURL *curl = client->curl;
  CURLcode code = CURLE_OK;
  struct curl_slist *headers = NULL;
  for (const char *const *line = request->headers; *line && !code; line++) {
    struct curl_slist *longer = curl_slist_append(headers, *line);
    if (longer) headers = longer;
    else code = CURLE_OUT_OF_MEMORY;
  }
  client->request = request;
  client->failure[0] = 0;
  curl_easy_reset(curl);

#define SET(option, value) code = code ? code : curl_easy_setopt(curl, CURLOPT_##option, value)
  SET(ERRORBUFFER, client->failure);
  SET(URL, request->url);
  SET(CUSTOMREQUEST, request->method);
  SET(HTTPHEADER, headers);
  SET(AWS_SIGV4, request->signing);
  SET(USERNAME, request->key_id);
  SET(PASSWORD, request->secret);
  // Otherwise a variable of the environment could send the request somewhere else.
  SET(PROXY, "");
  SET(NOSIGNAL, 1L);
  SET(CONNECTTIMEOUT, 10L);
  SET(LOW_SPEED_LIMIT, 1024L);
  SET(LOW_SPEED_TIME, request->stall_seconds);
  SET(BUFFERSIZE, 512L * 1024);
  SET(WRITEFUNCTION, receive);
  SET(WRITEDATA, client);
  SET(XFERINFOFUNCTION, note_progress);
  SET(XFERINFODATA, client);
  SET(NOPROGRESS, 0L);
  if (request->body) {
    SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body_count);
    SET(POSTFIELDS, request->body);
  }
#undef SET

  if (!code) code = curl_easy_perform(curl);
  curl_slist_free_all(headers);
  varve_http_response response = {0};
  if (code) {
    response.failure = client->failure[0] ? client->failure : curl_easy_strerror(code);
    return response;
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  struct curl_header *etag;
  if (curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK) response.etag = etag->value;
  return response;
}
#endif
