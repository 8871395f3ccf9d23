package wire

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"
)

// timeFormat is how the query protocols write a time.
const timeFormat = "2006-01-02T15:04:05.000Z"

// xmlWriter writes a value in either of the two dialects. It leaves out nil pointers, empty strings and zero times.
type xmlWriter struct {
	bytes.Buffer
	ec2 bool
}

func (w *xmlWriter) fields(v reflect.Value) {
	for _, f := range fieldsOf(v.Type()) {
		value := v.FieldByIndex(f.index)
		if value.Kind() == reflect.String && value.Len() == 0 {
			continue
		}
		w.element(w.pick(f.ec2Element, f.element), f.item, value)
	}
}

func (w *xmlWriter) element(name, item string, v reflect.Value) {
	if v.Kind() == reflect.Pointer {
		if !v.IsNil() {
			w.element(name, item, v.Elem())
		}
		return
	}
	if moment, isTime := reflect.TypeAssert[time.Time](v); isTime {
		if !moment.IsZero() {
			w.text(name, moment.UTC().Format(timeFormat))
		}
		return
	}
	item = cmp.Or(item, w.pick("item", "member"))
	w.within(name, func() {
		switch v.Kind() {
		case reflect.Struct:
			w.fields(v)
		case reflect.Slice:
			for i := range v.Len() {
				w.element(item, "", v.Index(i))
			}
		case reflect.Map:
			w.pairs(item, v.Convert(reflect.TypeFor[map[string]string]()).Interface().(map[string]string))
		case reflect.String:
			w.escape(v.String())
		default:
			fmt.Fprint(w, v.Interface())
		}
	})
}

func (w *xmlWriter) pairs(item string, pairs map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		w.within(item, func() {
			w.text(w.pick("key", "Key"), key)
			w.text(w.pick("value", "Value"), pairs[key])
		})
	}
}

func (w *xmlWriter) within(name string, content func()) {
	w.WriteString("<" + name + ">")
	content()
	w.WriteString("</" + name + ">")
}

func (w *xmlWriter) text(name, text string) { w.within(name, func() { w.escape(text) }) }

func (w *xmlWriter) escape(text string) {
	_ = xml.EscapeText(w, []byte(text)) // A buffer cannot fail.
}

func (w *xmlWriter) pick(ec2, other string) string {
	if w.ec2 {
		return ec2
	}
	return other
}
