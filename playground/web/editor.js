// A YAML editor, with line numbers, undo and a problem marked on its line.

/** @import { Problem } from "./types.js" */
import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { defaultHighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { Annotation, EditorState } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";

/** Marks a change that the page made, and so knows of. */
const byPage = Annotation.define();

const THEME = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13px/1.45 ui-monospace, monospace" },
  ".cm-lintRange-error": { backgroundColor: "#fde7e5" },
  ".cm-placeholder": { color: "#566175" },
});

export class Editor {
  #view;
  #extensions;

  /**
   * @param {HTMLElement} host
   * @param {(text: string) => void} edited
   * @param {(file: File) => void} dropped
   */
  constructor(host, edited, dropped) {
    this.#extensions = [
      lineNumbers(),
      lintGutter(),
      history(),
      keymap.of([...defaultKeymap, ...historyKeymap]),
      yaml(),
      syntaxHighlighting(defaultHighlightStyle),
      placeholder(host.dataset.placeholder ?? ""),
      THEME,
      EditorView.contentAttributes.of({ "aria-label": host.dataset.label ?? "" }),
      EditorView.updateListener.of(({ transactions }) => {
        if (transactions.some((it) => it.docChanged && !it.annotation(byPage))) edited(this.#text);
      }),
      EditorView.domEventHandlers({
        drop({ dataTransfer }) {
          const file = dataTransfer?.files[0];
          if (file) dropped(file);
          return Boolean(file);
        },
      }),
    ];
    // In a shadow root CodeMirror needs no <style> element, which the page's security policy forbids.
    const root = host.attachShadow({ mode: "open" });
    this.#view = new EditorView({ extensions: this.#extensions, parent: root, root });
  }

  get #text() {
    return this.#view.state.doc.toString().toWellFormed();
  }

  /** Forgets the text and its history. */
  clear() {
    this.#view.setState(EditorState.create({ extensions: this.#extensions }));
  }

  /**
   * Replaces the text in one step, which the user can undo unless there was none.
   * @param {string} text
   */
  show(text) {
    const { doc } = this.#view.state;
    if (text === this.#text || this.#view.state.toText(text).eq(doc)) return;
    if (doc.length === 0) this.#view.setState(EditorState.create({ doc: text, extensions: this.#extensions }));
    else this.#view.dispatch({
      changes: { from: 0, to: doc.length, insert: text },
      annotations: [byPage.of(true), isolateHistory.of("full")],
    });
  }

  /** @param {Problem} [problem] */
  mark(problem) {
    const marks = problem?.line ? [{ ...this.#span(problem.line), message: problem.message }] : [];
    this.#view.dispatch(setDiagnostics(this.#view.state, marks.map((mark) => ({ ...mark, severity: "error" }))));
  }

  /** @param {number} line */
  goTo(line) {
    const { from } = this.#span(line);
    this.#view.dom.scrollIntoView({ block: "nearest" });
    this.#view.dispatch({ selection: { anchor: from }, effects: EditorView.scrollIntoView(from, { y: "center" }) });
    this.#view.focus();
  }

  /**
   * A line, without its indentation.
   * @param {number} line
   */
  #span(line) {
    const { doc } = this.#view.state;
    const { to, text } = doc.line(Math.min(line, doc.lines));
    return { from: to - text.trimStart().length, to };
  }
}
