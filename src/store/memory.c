/* The store in memory, for rehearsals, replays and tests. */
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "store/backend.h"

typedef struct {
    char name[HXS_NAME_SIZE];
    uint64_t stamp;
    hxs_span head;
    hxs_page *pages; /* ascending */
    size_t page_count, page_capacity;
} object;

typedef struct {
    hxs_backend base;
    hxs_map by_name;
    object *objects;
    size_t count, capacity;
    int64_t used_bytes;
} memory;

/* Leaves *key at the name's place in the map, which follows those of names with the same hash. */
static object *find_object(memory *store, const char *name, uint64_t *key) {
    for (*key = XXH3_64bits(name, strlen(name)) | 1;; *key += 2) {
        size_t index = hxs_map_get(&store->by_name, *key);
        if (index == HXS_MAP_MISSING)
            return NULL;
        if (strcmp(store->objects[index].name, name) == 0)
            return &store->objects[index];
    }
}

/* The first page with this number or a higher one. */
static size_t page_place(const object *owner, uint64_t number) {
    size_t low = 0, high = owner->page_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (owner->pages[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static hxs_page *find_page(const object *owner, uint64_t number) {
    size_t at = page_place(owner, number);
    return at < owner->page_count && owner->pages[at].number == number ? &owner->pages[at] : NULL;
}

static void release(memory *store, hxs_span bytes) {
    store->used_bytes -= (int64_t)bytes.size;
    free((char *)bytes.data);
}

static hxs_status memory_read(hxs_backend *backend, hxs_read *reads, size_t count, hxs_error *err) {
    (void)err;
    for (size_t i = 0; i < count; i++) {
        hxs_read *read = &reads[i];
        const object *found = find_object((memory *)backend, read->name, &(uint64_t){0});
        read->stamp = found ? found->stamp : HXS_ABSENT;
        read->head = found && !read->stamp_only ? found->head : (hxs_span){0};
        for (size_t p = 0; p < read->page_count; p++) {
            const hxs_page *page = found ? find_page(found, read->pages[p].number) : NULL;
            read->pages[p].bytes = page ? page->bytes : (hxs_span){0};
        }
    }
    return HXS_OK;
}

/* Copies the pages and then the head, so that a failed allocation changes nothing. */
static hxs_status copy_contents(hxs_span *copies, const hxs_write *write, hxs_error *err) {
    for (size_t i = 0; i <= write->put_count; i++) {
        hxs_span bytes = i < write->put_count ? write->puts[i].bytes : write->head;
        char *copy = malloc(bytes.size);
        if (!copy) {
            while (i > 0)
                free((char *)copies[--i].data);
            return HXS_FAIL_MEMORY(err);
        }
        copies[i] = (hxs_span){memcpy(copy, bytes.data, bytes.size), bytes.size};
    }
    return HXS_OK;
}

static void delete_page(memory *store, object *owner, uint64_t number) {
    hxs_page *page = find_page(owner, number);
    if (!page)
        return;
    release(store, page->bytes);
    owner->page_count--;
    memmove(page, page + 1, (size_t)(owner->pages + owner->page_count - page) * sizeof *page);
}

static hxs_status change_object(memory *store, object *target, const hxs_write *write,
                                hxs_error *err) {
    HXS_AUTO_FREE hxs_span *copies = NULL;
    if (!(copies = calloc(write->put_count + 1, sizeof *copies)))
        return HXS_FAIL_MEMORY(err);
    if (write->put_count > 0)
        HXS_TRY(HXS_GROW(target->pages, target->page_capacity,
                         target->page_count + write->put_count, err));
    HXS_TRY(copy_contents(copies, write, err));
    for (size_t i = 0; i <= write->put_count; i++)
        store->used_bytes += (int64_t)copies[i].size;
    for (size_t i = 0; i < write->put_count; i++) {
        delete_page(store, target, write->puts[i].number);
        size_t at = page_place(target, write->puts[i].number);
        hxs_page *page = &target->pages[at];
        memmove(page + 1, page, (target->page_count++ - at) * sizeof *page);
        *page = (hxs_page){write->puts[i].number, copies[i]};
    }
    for (size_t i = 0; i < write->delete_count; i++)
        delete_page(store, target, write->deletes[i]);
    release(store, target->head);
    target->head = copies[write->put_count];
    target->stamp = write->stamp;
    return HXS_OK;
}

static hxs_status memory_write(hxs_backend *backend, hxs_write *writes, size_t count,
                               hxs_error *err) {
    memory *store = (memory *)backend;
    for (size_t i = 0; i < count; i++) {
        hxs_write *write = &writes[i];
        uint64_t key;
        object *target = find_object(store, write->name, &key);
        write->found_stamp = target ? target->stamp : HXS_ABSENT;
        write->found_head = target ? target->head : (hxs_span){0};
        write->applied =
            write->found_stamp == write->expected || write->found_stamp == write->stamp;
        if (write->found_stamp != write->expected)
            continue;
        if (!target) {
            HXS_TRY(HXS_GROW(store->objects, store->capacity, store->count + 1, err));
            HXS_TRY(hxs_map_put(&store->by_name, key, store->count, err));
            target = &store->objects[store->count++];
            *target = (object){0};
            snprintf(target->name, sizeof target->name, "%s", write->name);
        }
        HXS_TRY(change_object(store, target, write, err));
    }
    return HXS_OK;
}

static hxs_status memory_space(hxs_backend *backend, hxs_space *out, hxs_error *err) {
    (void)err;
    *out = (hxs_space){((memory *)backend)->used_bytes, -1, sizeof(object)};
    return HXS_OK;
}

static void memory_close(hxs_backend *backend) {
    memory *store = (memory *)backend;
    for (size_t i = 0; i < store->count; i++) {
        object *each = &store->objects[i];
        for (size_t p = 0; p < each->page_count; p++)
            release(store, each->pages[p].bytes);
        release(store, each->head);
        free(each->pages);
    }
    hxs_map_free(&store->by_name);
    free(store->objects);
    free(store);
}

hxs_status hxs_memory_open(hxs_backend **out, hxs_error *err) {
    static const hxs_backend_calls calls = {memory_read, memory_write, memory_space,
                                            hxs_backend_local_clock, memory_close};
    memory *store;
    HXS_TRY(HXS_NEW(store, 1, err));
    store->base = (hxs_backend){&calls, "memory"};
    *out = &store->base;
    return HXS_OK;
}
