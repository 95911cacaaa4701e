/* Status codes and messages. The library never prints or exits. */
#ifndef HEXSHIFT_ERROR_H
#define HEXSHIFT_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What stands between these two is the public API; nothing else is exported. */
#ifdef __cplusplus
#define HXS_BEGIN                                                                                  \
    extern "C" {                                                                                   \
    _Pragma("GCC visibility push(default)")
#define HXS_END                                                                                    \
    _Pragma("GCC visibility pop")                                                                  \
    }
#else
#define HXS_BEGIN _Pragma("GCC visibility push(default)")
#define HXS_END _Pragma("GCC visibility pop")
#endif

HXS_BEGIN

typedef enum {
    HXS_OK = 0,
    HXS_ERR_INPUT = 1,       /* a bad argument or bad data */
    HXS_ERR_LIMIT = 2,       /* input beyond a stated limit */
    HXS_ERR_STATE = 3,       /* not allowed as the store stands, such as a second migration */
    HXS_ERR_MEMORY = 4,      /* an allocation failed */
    HXS_ERR_IO = 5,          /* a file, disk or server failed */
    HXS_ERR_UNAVAILABLE = 6, /* a server is out of reach; the same call is safe to repeat */
    HXS_ERR_CORRUPT = 7,     /* stored data is damaged, or of a newer format */
    HXS_ERR_CANCELLED = 8,   /* a callback asked to stop */
} hxs_status;

/* Owned by the caller. Every `err` parameter may be NULL, and is written only on failure. */
typedef struct {
    hxs_status status;
    char message[1024];
} hxs_error;

/* The library's version, such as "0.1.0". */
const char *hxs_version(void);

HXS_END

#endif
