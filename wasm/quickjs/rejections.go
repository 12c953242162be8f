package quickjs

import (
	"container/list"
	"encoding/binary"
)

// rejections are the promises that were rejected with no handler, oldest
// first. Each holds guest memory, which is what bounds them.
type rejections struct {
	queue     list.List
	byPromise map[uint64]*list.Element
}

type rejection struct{ promise, reason handle }

// identity is the value itself, of which each handle is a copy.
func (v *vm) identity(value handle) uint64 { return binary.LittleEndian.Uint64(v.memory(value, 8)) }

func trackRejection(v *vm, a arguments) handle {
	r, handled := rejection{promise: a[0], reason: a[1]}, a[2] != 0
	if earlier, ok := v.takeRejection(v.rejections.byPromise[v.identity(r.promise)]); ok {
		v.release(earlier)
	}
	if handled {
		v.release(r)
		return 0
	}
	if v.rejections.byPromise == nil {
		v.rejections.byPromise = map[uint64]*list.Element{}
	}
	v.rejections.byPromise[v.identity(r.promise)] = v.rejections.queue.PushBack(r)
	return 0
}

func (v *vm) takeRejection(element *list.Element) (rejection, bool) {
	if element == nil {
		return rejection{}, false
	}
	r := v.rejections.queue.Remove(element).(rejection)
	delete(v.rejections.byPromise, v.identity(r.promise))
	return r, true
}

func (v *vm) release(r rejection) {
	v.call("qjs_free_value", r.promise)
	v.call("qjs_free_value", r.reason)
}

func oldestRejection(v *vm, _ arguments) handle {
	r, ok := v.takeRejection(v.rejections.queue.Front())
	if !ok {
		return v.undefined()
	}
	pair := v.call("qjs_new_array")
	v.call("qjs_set_prop_uint32", pair, 0, r.reason)
	v.call("qjs_set_prop_uint32", pair, 1, r.promise)
	v.release(r)
	return pair
}
