export function getReasonNames(dialog) {
	const radios = [...dialog.querySelectorAll("[name=reason]")];
	return new Map(radios.map((radio) => [radio.value, radio.parentNode.lastChild.data]));
}

// Unless cancelled, calls `onSubmit` with the span's new DIFF fields, or {} to remove the flag.
export function openDiffDialog(dialog, { span, quotedText, language }, onSubmit) {
	const form = dialog.querySelector("form");
	const { reason, comment, kept, unflag } = form.elements;
	const reasonRadios = [...reason];
	form.reset();
	// An imported file may have a custom reason, which is kept until another is selected.
	if (span.diff) for (const radio of reasonRadios) radio.checked = radio.value === span.diff;
	comment.value = span.comment ?? "";
	kept.checked = Boolean(span.kept);
	unflag.hidden = !(span.diff && span.label);
	Object.assign(dialog.querySelector("q"), { textContent: quotedText, lang: language });

	form.onkeydown = (event) => {
		if (event.isComposing) return;
		const digit = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
		if (event.key === "Enter" && event.repeat) event.preventDefault();
		else if (event.target !== comment && reasonRadios[digit - 1]) {
			event.preventDefault();
			reasonRadios[digit - 1].checked = true;
			reasonRadios[digit - 1].focus();
		}
	};
	form.elements.cancel.onclick = () => dialog.close();
	form.onsubmit = (event) => {
		event.preventDefault();
		dialog.close();
		const fields = { diff: reason.value || span.diff };
		if (comment.value.trim()) fields.comment = comment.value.trim();
		if (kept.checked) fields.kept = true;
		onSubmit(event.submitter === unflag ? {} : fields);
	};
	dialog.showModal();
	reasonRadios.find((radio) => radio.checked)?.focus();
}
