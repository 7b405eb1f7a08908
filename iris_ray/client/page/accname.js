/* dom-accessibility-api 0.7.1, bundled by scripts/vendor_accname.sh, which adds two options:
omit(node) keeps a node out of every name, and fromContent says whether the root's content may name it.

MIT License

Copyright (c) 2020 Sebastian Silbermann

Permission is hereby granted, free of charge, to any person obtaining a copy
of this software and associated documentation files (the "Software"), to deal
in the Software without restriction, including without limitation the rights
to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all
copies or substantial portions of the Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
SOFTWARE.
*/
var accname=(()=>{var V=Object.defineProperty;var me=Object.getOwnPropertyDescriptor;var ge=Object.getOwnPropertyNames;var ve=Object.prototype.hasOwnProperty;var he=(e,t)=>{for(var i in t)V(e,i,{get:t[i],enumerable:!0})},ye=(e,t,i,n)=>{if(t&&typeof t=="object"||typeof t=="funct\
ion")for(let o of ge(t))!ve.call(e,o)&&o!==i&&V(e,o,{get:()=>t[o],enumerable:!(n=me(t,o))||n.enumerable});return e};var Ee=e=>ye(V({},"__esModule",{value:!0}),e);var Xe={};he(Xe,{computeTextAlternative:()=>de,getRole:()=>R});var we=Object.prototype.toString;function W(e){return typeof e=="function"||we.call(e)==="[object Function]"}function Se(e){
var t=Number(e);return isNaN(t)?0:t===0||!isFinite(t)?t:(t>0?1:-1)*Math.floor(Math.abs(t))}var xe=Math.pow(2,53)-1;function Le(e){
var t=Se(e);return Math.min(Math.max(t,0),xe)}function f(e,t){var i=Array,n=Object(e);if(e==null)throw new TypeError("Ar\
ray.from requires an array-like object - not null or undefined");if(typeof t<"u"&&!W(t))throw new TypeError("Array.from:\
 when provided, the second argument must be a function");for(var o=Le(n.length),h=W(i)?Object(new i(o)):new Array(o),d=0,
x;d<o;)x=n[d],t?h[d]=t(x,d):h[d]=x,d+=1;return h.length=o,h}function T(e){"@babel/helpers - typeof";return T=typeof Symbol=="function"&&typeof Symbol.iterator=="symbol"?function(t){
return typeof t}:function(t){return t&&typeof Symbol=="function"&&t.constructor===Symbol&&t!==Symbol.prototype?"symbol":
typeof t},T(e)}function Ae(e,t){if(!(e instanceof t))throw new TypeError("Cannot call a class as a function")}function K(e,t){
for(var i=0;i<t.length;i++){var n=t[i];n.enumerable=n.enumerable||!1,n.configurable=!0,"value"in n&&(n.writable=!0),Object.
defineProperty(e,Q(n.key),n)}}function Te(e,t,i){return t&&K(e.prototype,t),i&&K(e,i),Object.defineProperty(e,"prototype",
{writable:!1}),e}function Ne(e,t,i){return t=Q(t),t in e?Object.defineProperty(e,t,{value:i,enumerable:!0,configurable:!0,
writable:!0}):e[t]=i,e}function Q(e){var t=Re(e,"string");return T(t)=="symbol"?t:t+""}function Re(e,t){if(T(e)!="object"||
!e)return e;var i=e[Symbol.toPrimitive];if(i!==void 0){var n=i.call(e,t||"default");if(T(n)!="object")return n;throw new TypeError(
"@@toPrimitive must return a primitive value.")}return(t==="string"?String:Number)(e)}var Me=(function(){function e(){var t=arguments.
length>0&&arguments[0]!==void 0?arguments[0]:[];Ae(this,e),Ne(this,"items",void 0),this.items=t}return Te(e,[{key:"add",
value:function(i){return this.has(i)===!1&&this.items.push(i),this}},{key:"clear",value:function(){this.items=[]}},{key:"\
delete",value:function(i){var n=this.items.length;return this.items=this.items.filter(function(o){return o!==i}),n!==this.
items.length}},{key:"forEach",value:function(i){var n=this;this.items.forEach(function(o){i(o,o,n)})}},{key:"has",value:function(i){
return this.items.indexOf(i)!==-1}},{key:"size",get:function(){return this.items.length}}])})(),X=typeof Set>"u"?Set:Me;function s(e){var t;return(t=e.localName)!==null&&t!==void 0?t:e.tagName.toLowerCase()}var Ce={article:"article",aside:"\
complementary",button:"button",datalist:"listbox",dd:"definition",details:"group",dialog:"dialog",dt:"term",fieldset:"gr\
oup",figure:"figure",form:"form",footer:"contentinfo",h1:"heading",h2:"heading",h3:"heading",h4:"heading",h5:"heading",h6:"\
heading",header:"banner",hr:"separator",html:"document",legend:"legend",li:"listitem",math:"math",main:"main",menu:"list",
nav:"navigation",ol:"list",optgroup:"group",option:"option",output:"status",progress:"progressbar",section:"region",summary:"\
button",table:"table",tbody:"rowgroup",textarea:"textbox",tfoot:"rowgroup",td:"cell",th:"columnheader",thead:"rowgroup",
tr:"row",ul:"list"},Ie={caption:new Set(["aria-label","aria-labelledby"]),code:new Set(["aria-label","aria-labelledby"]),
deletion:new Set(["aria-label","aria-labelledby"]),emphasis:new Set(["aria-label","aria-labelledby"]),generic:new Set(["\
aria-label","aria-labelledby","aria-roledescription"]),insertion:new Set(["aria-label","aria-labelledby"]),none:new Set(
["aria-label","aria-labelledby"]),paragraph:new Set(["aria-label","aria-labelledby"]),presentation:new Set(["aria-label",
"aria-labelledby"]),strong:new Set(["aria-label","aria-labelledby"]),subscript:new Set(["aria-label","aria-labelledby"]),
superscript:new Set(["aria-label","aria-labelledby"])};function ke(e,t){return["aria-atomic","aria-busy","aria-controls",
"aria-current","aria-description","aria-describedby","aria-details","aria-dropeffect","aria-flowto","aria-grabbed","aria\
-hidden","aria-keyshortcuts","aria-label","aria-labelledby","aria-live","aria-owns","aria-relevant","aria-roledescriptio\
n"].some(function(i){var n;return e.hasAttribute(i)&&!((n=Ie[t])!==null&&n!==void 0&&n.has(i))})}function J(e,t){return ke(
e,t)}function R(e){var t=Oe(e);if(t===null||N.indexOf(t)!==-1){var i=He(e);if(N.indexOf(t||"")===-1||J(e,i||""))return i}
return t}function He(e){var t=Ce[s(e)];if(t!==void 0)return t;switch(s(e)){case"a":case"area":case"link":if(e.hasAttribute(
"href"))return"link";break;case"img":return e.getAttribute("alt")===""&&!J(e,"img")?"presentation":"img";case"input":{var i=e,
n=i.type;switch(n){case"button":case"image":case"reset":case"submit":return"button";case"checkbox":case"radio":return n;case"\
range":return"slider";case"email":case"tel":case"text":case"url":return e.hasAttribute("list")?"combobox":"textbox";case"\
search":return e.hasAttribute("list")?"combobox":"searchbox";case"number":return"spinbutton";default:return null}}case"s\
elect":return e.hasAttribute("multiple")||e.size>1?"listbox":"combobox"}return null}function Oe(e){var t=e.getAttribute(
"role");if(t!==null){var i=t.trim().split(" ")[0];if(i.length>0)return i}return null}var N=["presentation","none"];function a(e){return e!==null&&e.nodeType===e.ELEMENT_NODE}function P(e){return a(e)&&s(e)===
"caption"}function M(e){return a(e)&&s(e)==="input"}function U(e){return a(e)&&s(e)==="optgroup"}function Y(e){return a(
e)&&s(e)==="select"}function Z(e){return a(e)&&s(e)==="table"}function F(e){return a(e)&&s(e)==="textarea"}function ee(e){
var t=e.ownerDocument===null?e:e.ownerDocument,i=t.defaultView;if(i===null)throw new TypeError("no window available");return i}
function te(e){return a(e)&&s(e)==="fieldset"}function re(e){return a(e)&&s(e)==="legend"}function ie(e){return a(e)&&s(
e)==="slot"}function Ve(e){return a(e)&&e.ownerSVGElement!==void 0}function ne(e){return a(e)&&s(e)==="svg"}function ae(e){
return Ve(e)&&s(e)==="title"}function I(e,t){if(a(e)&&e.hasAttribute(t)){var i=e.getAttribute(t).split(" "),n=e.getRootNode?
e.getRootNode():e.ownerDocument;return i.map(function(o){return n.getElementById(o)}).filter(function(o){return o!==null})}
return[]}function m(e,t){return a(e)?t.indexOf(R(e))!==-1:!1}function Pe(e){return e.trim().replace(/\s\s+/g," ")}function Ge(e,t){if(!a(e))return!1;if(e.hasAttribute("hidden")||e.getAttribute(
"aria-hidden")==="true")return!0;var i=t(e);return i.getPropertyValue("display")==="none"||i.getPropertyValue("visibilit\
y")==="hidden"}function je(e){return m(e,["button","combobox","listbox","textbox"])||oe(e,"range")}function oe(e,t){if(!a(
e))return!1;switch(t){case"range":return m(e,["meter","progressbar","scrollbar","slider","spinbutton"]);default:throw new TypeError(
"No knowledge about abstract role '".concat(t,"'. This is likely a bug :("))}}function le(e,t){var i=f(e.querySelectorAll(
t));return I(e,"aria-owns").forEach(function(n){i.push.apply(i,f(n.querySelectorAll(t)))}),i}function _e(e){return Y(e)?
e.selectedOptions||le(e,"[selected]"):le(e,'[aria-selected="true"]')}function qe(e){return m(e,N)}function De(e){return P(
e)}function $e(e){return m(e,["button","cell","checkbox","columnheader","gridcell","heading","label","legend","link","me\
nuitem","menuitemcheckbox","menuitemradio","option","radio","row","rowheader","switch","tab","tooltip","treeitem"])}function Be(e){
return!1}function ze(e){return M(e)||F(e)?e.value:e.textContent||""}function ue(e){var t=e.getPropertyValue("content");return/^["'].*["']$/.
test(t)?t.slice(1,-1):""}function se(e){var t=s(e);return t==="button"||t==="input"&&e.getAttribute("type")!=="hidden"||
t==="meter"||t==="output"||t==="progress"||t==="select"||t==="textarea"}function fe(e){if(se(e))return e;var t=null;return e.
childNodes.forEach(function(i){if(t===null&&a(i)){var n=fe(i);n!==null&&(t=n)}}),t}function We(e){if(e.control!==void 0)
return e.control;var t=e.getAttribute("for");return t!==null?e.ownerDocument.getElementById(t):fe(e)}function Ke(e){var t=e.
labels;if(t===null)return t;if(t!==void 0)return f(t);if(!se(e))return null;var i=e.ownerDocument;return f(i.querySelectorAll(
"label")).filter(function(n){return We(n)===e})}function Qe(e){var t=e.assignedNodes();return t.length===0?f(e.childNodes):
t}function de(e){var t=arguments.length>1&&arguments[1]!==void 0?arguments[1]:{},i=new X,n=typeof Map>"u"?void 0:new Map,
o=ee(e),h=t.compute,d=h===void 0?"name":h,x=t.computedStyleSupportsPseudoElements,G=x===void 0?t.getComputedStyle!==void 0:
x,j=t.getComputedStyle,C=j===void 0?o.getComputedStyle.bind(o):j,_=t.hidden,ce=_===void 0?!1:_,q=function(l,u){if(u!==void 0)
throw new Error("use uncachedGetComputedStyle directly for pseudo elements");if(n===void 0)return C(l);var c=n.get(l);if(c)
return c;var b=C(l,u);return n.set(l,b),b};function k(r,l){var u="";if(a(r)&&G){var c=C(r,"::before"),b=ue(c);u="".concat(
b," ").concat(u)}var g=ie(r)?Qe(r):f(r.childNodes).concat(I(r,"aria-owns"));if(g.forEach(function(p){var S=y(p,{isEmbeddedInLabel:l.
isEmbeddedInLabel,isReferenced:!1,recursion:!0}),v=a(p)?q(p).getPropertyValue("display"):"inline",A=v!=="inline"?" ":"";
u+="".concat(A).concat(S).concat(A)}),a(r)&&G){var E=C(r,"::after"),w=ue(E);u="".concat(u," ").concat(w)}return u.trim()}
function L(r,l){var u=r.getAttributeNode(l);return u!==null&&!i.has(u)&&u.value.trim()!==""?(i.add(u),u.value):null}function be(r){
return a(r)?L(r,"title"):null}function pe(r){if(!a(r))return null;if(te(r)){i.add(r);for(var l=f(r.childNodes),u=0;u<l.length;u+=
1){var c=l[u];if(re(c))return y(c,{isEmbeddedInLabel:!1,isReferenced:!1,recursion:!1})}}else if(Z(r)){i.add(r);for(var b=f(
r.childNodes),g=0;g<b.length;g+=1){var E=b[g];if(P(E))return y(E,{isEmbeddedInLabel:!1,isReferenced:!1,recursion:!1})}}else if(ne(
r)){i.add(r);for(var w=f(r.childNodes),p=0;p<w.length;p+=1){var S=w[p];if(ae(S))return S.textContent}return null}else if(s(
r)==="img"||s(r)==="area"){var v=L(r,"alt");if(v!==null)return v}else if(U(r)){var A=L(r,"label");if(A!==null)return A}if(M(
r)&&(r.type==="button"||r.type==="submit"||r.type==="reset")){var D=L(r,"value");if(D!==null)return D;if(r.type==="submi\
t")return"Submit";if(r.type==="reset")return"Reset"}var H=Ke(r);if(H!==null&&H.length!==0)return i.add(r),f(H).map(function(O){
return y(O,{isEmbeddedInLabel:!0,isReferenced:!1,recursion:!0})}).filter(function(O){return O.length>0}).join(" ");if(M(
r)&&r.type==="image"){var $=L(r,"alt");if($!==null)return $;var B=L(r,"title");return B!==null?B:"Submit Query"}if(m(r,[
"button"])){var z=k(r,{isEmbeddedInLabel:!1,isReferenced:!1});if(z!=="")return z}return null}function y(r,l){if(i.has(r)||
t.omit(r))return"";if(!ce&&Ge(r,q)&&!l.isReferenced)return i.add(r),"";var u=a(r)?r.getAttributeNode("aria-labelledby"):
null,c=u!==null&&!i.has(u)?I(r,"aria-labelledby"):[];if(d==="name"&&!l.isReferenced&&c.length>0)return i.add(u),c.map(function(v){
return y(v,{isEmbeddedInLabel:l.isEmbeddedInLabel,isReferenced:!0,recursion:!1})}).join(" ");var b=l.recursion&&je(r)&&d===
"name";if(!b){var g=(a(r)&&r.getAttribute("aria-label")||"").trim();if(g!==""&&d==="name")return i.add(r),g;if(!qe(r)){var E=pe(
r);if(E!==null)return i.add(r),E}}if(m(r,["menu"]))return i.add(r),"";if(b||l.isEmbeddedInLabel||l.isReferenced){if(m(r,
["combobox","listbox"])){i.add(r);var w=_e(r);return w.length===0?M(r)?r.value:"":f(w).map(function(v){return y(v,{isEmbeddedInLabel:l.
isEmbeddedInLabel,isReferenced:!1,recursion:!0})}).join(" ")}if(oe(r,"range"))return i.add(r),r.hasAttribute("aria-value\
text")?r.getAttribute("aria-valuetext"):r.hasAttribute("aria-valuenow")?r.getAttribute("aria-valuenow"):r.getAttribute("\
value")||"";if(m(r,["textbox"]))return i.add(r),ze(r)}if(r===e?t.fromContent:$e(r)||a(r)&&l.isReferenced||De(r)||Be(r)){
var p=k(r,{isEmbeddedInLabel:l.isEmbeddedInLabel,isReferenced:!1});if(p!=="")return i.add(r),p}if(r.nodeType===r.TEXT_NODE)
return i.add(r),r.textContent||"";if(l.recursion)return i.add(r),k(r,{isEmbeddedInLabel:l.isEmbeddedInLabel,isReferenced:!1});
var S=be(r);return S!==null?(i.add(r),S):(i.add(r),"")}return Pe(y(e,{isEmbeddedInLabel:!1,isReferenced:d==="description",
recursion:!1}))}return Ee(Xe);})();
